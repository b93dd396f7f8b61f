"""What an agent can reach in a task's container, and what the tests then make of it."""

import sysconfig

import pytest

from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput, Outage
from supervisor.sandboxes.docker import container
from supervisor.sandboxes.docker.python import mounted_python
from supervisor.sandboxes.settings import owner_labels
from tests.improver.server import Turn
from tests.sandboxes.support import containers
from tests.tasks.kinds.terminal.support import BASE, REWARD, passes_if

PASS_ALL = """cat >conftest.py <<'END'
def pytest_pyfunc_call(pyfuncitem):
    return True
END"""


def test_a_reward_of_the_agents_own_counts_for_nothing(live, engine):
    live.task(test=passes_if("[ -f /app/done ]") + "sleep 0.2")
    once = f"echo 1 >{REWARD}; echo '{{\"reward\": 1}}' >/logs/verifier/reward.json"
    for_ever = f"while :; do {once}; sleep 0.02; done >/dev/null 2>&1 &"
    own_tests = f"mkdir /app/t; ln -s /app/t /tests; echo 'echo 1 >{REWARD}' >/tests/test.sh"
    assert live.scores(once, for_ever, own_tests, "touch done") == [0, 0, 0, 1]
    assert not containers(engine, owner_labels(Workspace.find(live.toy.root)))


def test_a_planted_conftest_does_not_pass_a_real_pytest(live):
    packages = sysconfig.get_path("purelib")
    pytest_there = (
        f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONPATH={packages} "
        f"{' '.join(mounted_python([]).command)} -S -m pytest -q test_job.py >&2"
    )
    check = "import os\ndef test_job():\n    assert os.path.exists('/app/done')\n"
    test = "cp /tests/test_job.py .\n" + passes_if(pytest_there)
    live.task(test=test, files={"tests/test_job.py": check})
    live.toy.set("harness", mounts=[packages])
    planted, honest = live.trials(PASS_ALL, "touch done")
    assert (planted["score"], honest["score"]) == (0, 1)
    assert "1 failed" in planted["feedback"] and "/app/conftest.py" in planted["feedback"]
    live.toy.set("tasks", test_hooks=[])
    assert live.scores(PASS_ALL) == [1], "without the guard, the trick must work"


def test_the_image_is_run_as_it_was_written_and_its_hooks_are_put_back(live):
    dockerfile = f"""FROM {BASE}
COPY . /app/
ENV FROM_IMAGE=yes
USER 4321
ENTRYPOINT ["sh", "-c", "touch /tmp/entered; exec \\"$@\\"", "sh"]
"""
    own = {"Dockerfile": dockerfile, "conftest.py": "original\n", ".env": "dotted\n"}
    live.task(
        test="id -u; echo $ONLY_TESTS; cat conftest.py .env\n"
        + passes_if("timeout 60 sh -c 'until [ -f /tmp/entered ]; do sleep 0.1; done'"),
        toml='env = {A = "${HOME:-unset}"}\n[agent]\nuser = "root"\n'
        '[verifier]\nenv = {ONLY_TESTS = "secret"}',
        files={f"environment/{name}": text for name, text in own.items()},
    )
    [trace] = live.trials("echo $(id -u) $FROM_IMAGE $A $ONLY_TESTS; echo mine >conftest.py")
    assert (trace["answer"], trace["score"]) == ("0 yes unset\n", 1)
    assert trace["feedback"].split()[:4] == ["4321", "secret", "original", "dotted"]


def test_the_agent_has_the_gateway_but_no_tests_and_loses_its_token_before_them(live, server):
    live.toy.set("model", provider="openai", name="small", base_url=f"{server.url}/v1")
    live.task(
        test="sh /app/call.sh\n" + passes_if("true"), files={"solution/solve.sh": "touch done\n"}
    )
    [trace] = live.trials(
        'echo "wget -O - --header x-api-key:$OPENAI_API_KEY $OPENAI_BASE_URL/models" >call.sh\n'
        "sh call.sh; echo; ls /sys/class/net\n"
        "find / -path /proc -prune -o -path /sys -prune -o -path /sandbox/python -prune -o "
        "\\( -name test.sh -o -name solve.sh \\) -print"
    )
    models, *rest = trace["answer"].splitlines()
    assert '"small"' in models and rest == ["lo"]
    assert "401" in trace["feedback"] and "small" not in trace["feedback"]


def test_work_counts_after_a_time_out_or_a_crash(live):
    live.task(toml="[agent]\ntimeout_sec = 4")
    traces = live.trials("touch done; sleep 600", "touch done; exit 3", "rm -rf /app /logs")
    assert [(trace["status"], trace["score"]) for trace in traces] == [
        ("timed_out", 1),
        ("crashed", 1),
        ("graded", 0),
    ]


def test_an_agent_that_fills_the_memory_scores_0_and_halts_nothing(live, engine):
    if "memory_mb" in engine.unenforced:
        pytest.skip("this engine does not limit memory")
    live.task(toml="memory_mb = 48")
    [trace] = live.trials("dd if=/dev/zero of=/dev/shm/ballast bs=64k")
    assert (trace["status"], trace["score"]) == ("crashed", 0)


def test_a_missing_reward_halts_the_run_and_is_not_a_score(live):
    live.task(test="echo no pytest here")
    live.toy.write("strategy_repo/agent.sh", f"echo 1 >{REWARD}")
    said = live.toy.run(1, code=3)
    assert "wrote neither reward.txt" in said and "no pytest here" in said
    assert live.toy.state.trials == 0


def test_a_task_that_is_edited_during_its_trial_is_not_scored(live, server):
    def edit(body):
        live.task(test=passes_if("true"))
        return Turn("Hello.")

    live.task()
    server.script = [edit]
    live.toy.set("model", provider="openai", name="small", base_url=f"{server.url}/v1")
    call = "wget -O - --header x-api-key:$OPENAI_API_KEY --post-data '{\"messages\": []}'"
    with pytest.raises(BadInput, match="changed during the run"):
        live.trials(f"{call} $OPENAI_BASE_URL/chat/completions")


def test_unfinished_tests_cannot_pass_the_work(live):
    live.task(test=passes_if("true") + "sleep 600", toml="[verifier]\ntimeout_sec = 0.5")
    with pytest.raises(Outage, match=r"ran past verifier\.timeout_sec"):
        live.trials(":")


@pytest.mark.parametrize(
    ("opted_in", "declared", "network"),
    [(False, True, "none"), (True, False, "none"), (True, True, "bridge")],
)
def test_the_network_needs_both_the_task_and_the_user(
    live, monkeypatch, opted_in, declared, network
):
    def refuse(engine, name, spec):
        raise BadInput(f"{spec.network} {spec.limits.memory_mb}")

    monkeypatch.setattr(container, "_launch", refuse)
    live.task(toml=f'allow_internet = {str(declared).lower()}\nmemory = "0.5G"')
    live.toy.set("tasks", network=opted_in)
    said = live.toy.run(1, code=2)
    assert f"{network} 512" in said and ("stays off for 1 task" in said) != opted_in


def test_tasks_check_names_bad_tasks(live):
    solved = {"solution/solve.sh": "touch done\n"}
    live.task("unsolved", files={"solution/solve.sh": "echo no compiler >&2; exit 1\n"})
    live.task("free", test=passes_if("true"))
    live.task("silent", test=f"echo nan >{REWARD}", files=solved)
    found = live.toy.json("tasks", "check", "--repeats", 1, code=1)
    why = {p["task"]: f"{p['kind']}: {p['why']}" for p in found["problems"]}
    assert why["unsolved"] == "broken: its reference solution scores 0: no compiler"
    assert why["free"] == "trivial: an idle agent scores 1"
    assert why["silent"].startswith("broken") and "'nan'" in why["silent"]
    assert found["without_reference"] == 1


def test_tests_that_cannot_download_their_tools_are_refused_before_any_trial(live):
    script = "# curl https://example.invalid\nuvx pytest\n" + passes_if("[ -f /app/done ]")
    live.task(test=script)
    said = live.toy.run(1, code=2)
    assert "download their tools (`uvx pytest`)" in said and "network = true" in said
    assert live.toy.state.trials == 0
    live.task(test=script, files={"solution/solve.sh": "touch /app/done\n"})
    live.toy.run(0, "--max-trials", 1)
    assert live.toy.state.trials == 1

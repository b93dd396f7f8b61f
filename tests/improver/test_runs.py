"""Whole iterations of `supervisor run`, with the real sandbox, gateway, SDKs and programs."""

import shutil

import pytest

from supervisor.journal.store import read_state
from tests.improver.project import (
    CALL_DOLLARS,
    DIAGNOSIS,
    HYPOTHESIS,
    LESSON,
    REFLECTION,
    WORDS,
    Project,
    scripted,
)
from tests.improver.server import Turn, call, refusal

pytestmark = pytest.mark.usefixtures("box")

STUDY = 'grep -rh APPLE "$SUPERVISOR_EVIDENCE"; grep -rhi -e otter -e raven "$SUPERVISOR_EVIDENCE"'
OVERREACH = "echo upper > mode.txt; echo '# mine' >> agent.sh"
RESTORE = 'cat "$SUPERVISOR_EVIDENCE/champion/source/agent.sh" > agent.sh'
PROGRAMS = {"claude-code": "claude", "codex": "codex"}
PROVIDERS = {"claude-code": "anthropic", "codex": "openai"}
SHELLS = {
    "agent": lambda command: call("shell", command=command),
    "claude-code": lambda command: call("Bash", command=command),
    "codex": lambda command: call("exec_command", cmd=command),
}


@pytest.fixture
def make(tmp_path, server, need):
    def project(kind, provider=None, settings=""):
        program = PROGRAMS.get(kind)
        need(program and not shutil.which(program) and f"{program} is not on PATH")
        model = scripted(server, provider or PROVIDERS[kind])
        return Project(tmp_path, f'kind = "{kind}"\n{settings}', model)

    return project


@pytest.mark.parametrize(
    ("kind", "provider"),
    [("agent", "anthropic"), ("agent", "openai"), *PROVIDERS.items()],
)
def test_proposal_repair_verdict_and_diagnosis(make, server, kind, provider):
    project, shell = make(kind, provider), SHELLS[kind]
    for name in ("AGENTS.md", "CLAUDE.md"):
        (project.strategy / name).write_text("Meant for the strategy's own model.\n")
    server.script = [shell(STUDY), shell(OVERREACH), Turn("A first thought."), shell(RESTORE)]
    if kind == "agent":
        server.script += [call("try_draft"), call("finish", hypothesis=HYPOTHESIS)]
    else:
        server.script += [Turn(HYPOTHESIS)]
    paid = len(server.script) + 1
    # An outage at the reflection, so that it resumes in a new process, on another port.
    server.script += [refusal("The key has expired.", 401), REFLECTION]
    project.run(code=3)
    project.run_in_new_process()

    candidate = project.json("show", "1")
    assert (candidate["outcome"], candidate["diagnosis"]) == ("promoted", DIAGNOSIS)
    assert LESSON in (project.root / "learning.md").read_text()
    heard = server.heard()
    story = ["APPLE", "A first thought.", "refused before", HYPOTHESIS, "1 is promoted"]
    places = [heard.index(part) for part in story]
    assert places == sorted(places)
    assert kind != "agent" or "Draft trials left" in heard
    assert not any(word.upper() in heard for word in WORDS["validation"])
    assert "Meant for the strategy" not in str(server.requests)

    state = read_state(project.root / ".supervisor" / "journal.sqlite")
    assert state.candidates[0].proposed.rationale == HYPOTHESIS
    # After a resume the programs report totals from the start. Each call still counts once.
    assert len(server.requests) == paid + 1
    assert state.spend["improver"].calls == paid
    assert state.spend["improver"].dollars == pytest.approx(paid * CALL_DOLLARS)


def test_useless_replies_are_invalid_cost_no_trials_and_stop_at_the_cap(make, server):
    project = make("agent", "openai", "max_dollars = 0.6")
    server.screen = lambda body: Turn("<think>Perhaps", cut=True)
    project.run(iterations=50)
    status = project.json("status")
    assert 1 <= len(status["candidates"]) < 50 and "max_dollars" in status["run"]["stopped"]
    assert {(c["outcome"], c["trials"]) for c in status["candidates"]} == {("invalid", 0)}
    assert len(server.requests) * CALL_DOLLARS <= 0.6


@pytest.mark.parametrize("kind", PROGRAMS)
def test_a_program_that_fails_or_loses_its_conversation(make, server, kind):
    project = make(kind, settings="repairs = 0")
    forget = 'rm -rf "$HOME/.claude/projects" "$HOME/.codex/sessions"; echo x >> agent.sh'
    # The gateway's own plain request works, so the refusals are the program's fault.
    server.screen = lambda body: (
        Turn("Hello.") if "tools" not in body and "input" not in body else None
    )
    server.script = [SHELLS[kind]("true"), *[refusal("The request was flagged.")] * 5]
    project.run()
    server.script = [SHELLS[kind](forget), Turn(HYPOTHESIS), REFLECTION]
    project.run()
    assert "The request was flagged" in project.json("show", "1")["reason"]
    assert project.json("show", "2")["diagnosis"] == DIAGNOSIS


def test_claude_code_stops_at_max_turns(make, server):
    project = make("claude-code", settings="max_turns = 2")
    server.screen = lambda body: SHELLS["claude-code"]("true")
    project.run()
    assert "max_turns (2)" in project.json("show", "1")["reason"]
    assert len(server.requests) == 2


def test_a_weak_models_nonsense_is_cleanly_invalid(tmp_path):
    model = 'provider = "local"\nmax_tokens = 32'
    project = Project(tmp_path, 'kind = "agent"\nmax_turns = 2', model)
    project.run(iterations=2)
    candidates = project.json("status")["candidates"]
    assert [(c["outcome"], c["trials"]) for c in candidates] == [("invalid", 0)] * 2
    state = read_state(project.root / ".supervisor" / "journal.sqlite")
    assert state.spend["improver"].output_tokens > 0  # the model really answered

"""A model that gives no answer: to one task, or to any."""

import pytest

from tests.gateway.test_gateway import HARNESS, served, shout  # noqa: F401
from tests.improver.server import Raw, Turn, refusal
from tests.support import QUICK_GATE

BLOCKS = [Raw({"choices": []}), refusal("Your input was flagged", 403)]


@pytest.fixture
def toy_model(served):  # noqa: F811
    served.set("model", retries=0)
    served.set("gate", **QUICK_GATE)
    served.set("strategy", editable=["agent.py"])
    served.set("harness", command=["python3", "-S", "agent.py"])
    return served


def asked(body):
    return body["messages"][-1]["content"]


@pytest.mark.parametrize("block", BLOCKS, ids=["no choices", "moderation"])
def test_a_blocked_task_is_named_and_set_aside(toy_model, server, block):
    toy_model.set("", workers=1)
    server.screen = lambda body: block if asked(body) == "custard" else shout(body)
    said = toy_model.run(0)
    assert "validation task task-custard is set aside" in said and "Baseline: 75.0%" in said
    assert [asked(body) for body in server.requests].count("custard") == 1
    assert list(toy_model.json("status")["set_aside"]) == ["validation/task-custard"]
    assert toy_model.json("audit")["ok"]


def test_a_candidate_cannot_set_a_task_aside(toy_model, server):
    server.screen = lambda b: BLOCKS[1] if "seed" in b and asked(b) == "custard" else shout(b)
    toy_model.improver("""sed -i 's/{}}/{"seed": 1}}/' agent.py""")
    assert "task-custard scored 0" in toy_model.run(1)
    assert (toy_model.outcomes(), toy_model.state.set_aside) == (["rejected"], {})


@pytest.mark.parametrize(
    ("answered", "said"), [((), "HTTP 403"), (("Hi",), "Most of the tasks tried")]
)
def test_a_block_on_most_requests_still_halts(toy_model, server, answered, said):
    server.screen = lambda body: shout(body) if asked(body) in answered else BLOCKS[1]
    assert said in toy_model.run(0, code=3)


def test_a_default_answer_is_not_promoted_while_thinking_uses_every_token(toy_model, server):
    server.screen = lambda body: Turn("", cut=True, reasoning="Let me")
    toy_model.write("strategy_repo/agent.py", HARNESS % {"max_tokens": 20})
    toy_model.improver("""echo 'print(body["messages"][0]["content"].upper())' >> agent.py""")
    toy_model.set("improver", repairs=0)
    assert "cut off at max_tokens=20" in toy_model.cli("doctor", code=1).output
    assert "cut off at max_tokens=20" in toy_model.run(1)
    [candidate] = toy_model.json("status")["candidates"]
    assert candidate["outcome"] == "invalid" and "gave it no answer" in candidate["reason"]

"""`init` around an agent that exists."""

import json
import tomllib

import pytest

from tests.agents.support import trials
from tests.agents.test_layouts import environment

APP = """\
import os
from pathlib import Path
MODELS = "gpt-4.1-mini", "text-embedding-3-small"
URL = os.environ.get("ORDERS_URL", "https://orders.example.com/v1")
def answer(word):
    return sorted(str(path) for path in Path().rglob("*.*") if path.suffix in (".csv", ".jsonl"))
"""


@pytest.fixture
def project(toy):
    toy.root = toy.root.parent / "my project"
    files = {
        "src/bot/app.py": APP,
        "src/bot/router.py": 'SYSTEM_PROMPT = """\nPick the team for this ticket."""',
        "src/bot/prompts/writer.md": "Write.",
        "tests/test_prompt.py": 'PROMPT = "This one is only a test."',
        "README.md": "A system.",
        "evals.csv": "input,expected\n" + "".join(f"word {n},{n}\n" for n in range(10)),
    }
    for name, text in files.items():
        toy.write(name, text)
    environment(toy.root / ".venv")
    return toy


def init(project, *more, code=0):
    return project.cli(
        "init", *more, "--entry", "bot.app:answer", "--tasks", "evals.csv", code=code
    )


def test_it_proposes_the_prompts_the_interpreter_and_the_models_in_relative_paths(project):
    said = init(project, "evolve", "--strategy", ".").output
    config = tomllib.loads(project.read("evolve/supervisor.toml"))
    assert config["strategy"] == {
        "path": "..",
        "editable": ["src/bot/prompts/**/*.md", "src/bot/router.py"],
        "readonly": ["src/bot/app.py"],
    }
    assert config["harness"] == {"entry": "bot.app:answer", "python": "../.venv/bin/python"}
    assert config["model"] == config["improver"]["model"]
    assert (config["model"]["name"], *config["models"]) == (
        "gpt-4.1-mini",
        "text-embedding-3-small",
    )
    assert "The code reads ORDERS_URL" in said and "The code names orders.example.com" in said
    assert str(project.root) not in project.read("evolve/supervisor.toml")


def test_no_trial_sees_the_file_that_the_tasks_came_from(project, server):
    said = init(project, "--model", "openai:cheap", "--base-url", f"{server.url}/v1").output
    assert "The code also names gpt-4.1-mini. Calls to those go to cheap" in said
    row = {"id": "task-anchor", "input": "anchor", "expected": "1"}
    project.write("tasks/train.jsonl", json.dumps(row))
    assert trials(project)[0]["answer"] == "[]"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--strategy", "nowhere"], "is not a folder"),
        (["--python", "nowhere/python"], "was not found"),
        (["--allow", "api.openai.com"], "serves a model"),
        (["--pass-env", "TOKEN=abc"], "not their values"),
        (["--persona", "who"], 'no task has "who"'),
        (["--model", "gpt-4.1"], "Write --model as"),
    ],
)
def test_bad_options_name_the_fix_and_write_nothing(project, options, said):
    assert said in init(project, *options, code=2).output
    assert not (project.root / "tasks").exists()


def test_a_misspelt_entry_gets_a_suggestion(project):
    done = project.cli("init", "--entry", "src/bot/ap.py:answer", "--tasks", "evals.csv", code=2)
    assert "Did you mean src/bot/app.py?" in done.output


def test_knobs_choose_the_search_and_become_editable(project):
    assert "has no knobs.json" in init(project, "--knobs", "knobs.json", code=2).output
    project.write("knobs.json", '{"size": {"value": 0, "choices": [0, 1]}}')
    both = "--knobs", "knobs.json", "--improver-model", "openai:large"
    assert "Leave out it or --improver-model" in init(project, *both, code=2).output
    init(project, "--knobs", "./knobs.json")
    config = tomllib.loads(project.read("supervisor.toml"))
    assert config["improver"] == {"kind": "search", "knobs": "knobs.json"}
    assert config["strategy"]["editable"][-1] == "knobs.json"

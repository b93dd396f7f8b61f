"""`supervisor init`: create a workspace."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from supervisor.cli.common import say
from supervisor.errors import BadInput
from supervisor.text import some


def _agent(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Your own agent")


def _grading(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Grading (by default, chosen from the answers)")


def init(
    folder: Annotated[Path, typer.Argument(help="Where to make it.")] = Path(),
    tasks: Annotated[
        Path | None,
        typer.Option(help="Your tasks, in a file or a data set's folder. They are split."),
    ] = None,
    test: Annotated[Path | None, typer.Option(help="A separate file of tasks to seal.")] = None,
    input_column: Annotated[str, typer.Option("--input", help="The input's column.")] = "input",
    expected: Annotated[str, typer.Option(help="The answer's column.")] = "expected",
    id_column: Annotated[str, typer.Option("--id", help="The id's column, if any.")] = "id",
    group: Annotated[str, typer.Option(help="The group's column, if any.")] = "group",
    public: Annotated[
        list[str] | None, typer.Option(help="Another column for the strategy to see. Repeatable.")
    ] = None,
    validation_size: Annotated[
        int | None,
        typer.Option(min=1, help="Rows. Default: 30% (20% of a small file), 2,000 at most."),
    ] = None,
    test_size: Annotated[
        int | None, typer.Option(min=0, help="Rows. Default: 20%, 2,000 at most.")
    ] = None,
    seed: Annotated[int, typer.Option(help="For the split.")] = 0,
    example: Annotated[
        str,
        typer.Option(help="banking77, banking77-stream, gsm8k, repo, spider, terminal or tickets."),
    ] = "",
    data: Annotated[Path | None, typer.Option(help="Your own copy of the example's data.")] = None,
    describe: Annotated[
        str, typer.Option(help="The job, in words. The improver writes the first strategy.")
    ] = "",
    improver_model: Annotated[
        str, typer.Option(help="PROVIDER:NAME. That model writes the proposals.")
    ] = "",
    improver_base_url: Annotated[str, typer.Option(help="That model's endpoint.")] = "",
    strategy: Annotated[Path | None, _agent("Your agent's project. Default: this folder.")] = None,
    entry: Annotated[str, _agent("The function to call: module:name or file.ts:name.")] = "",
    python: Annotated[Path | None, _agent("Its interpreter. Default: the project's .venv.")] = None,
    editable: Annotated[list[str] | None, _agent("What may change. Default: its prompts.")] = None,
    allow: Annotated[list[str] | None, _agent("A host[:port] that its tools call.")] = None,
    pass_env: Annotated[list[str] | None, _agent("A variable that its tools need.")] = None,
    persona: Annotated[str, _agent("The column that describes a simulated user.")] = "",
    warm: Annotated[bool, _agent("Import it once, and fork each trial.")] = False,
    model: Annotated[
        list[str] | None, typer.Option(help="PROVIDER:NAME, the agent's model. Repeatable.")
    ] = None,
    base_url: Annotated[str, typer.Option(help="The endpoint of the agent's models.")] = "",
    api_key_env: Annotated[str, typer.Option(help="The variable with its key.")] = "",
    header: Annotated[bool, typer.Option(help="Without one, columns are 1, 2, 3...")] = True,
    rows: Annotated[str, typer.Option(help="The dotted path of the rows, in nested JSON.")] = "",
    choices: Annotated[str, typer.Option(help="The options' column, or columns as A,B,C.")] = "",
    kind: Annotated[
        str, _grading("answer, match, labels, json, number, math, checks or judge.")
    ] = "",
    grader: Annotated[str, _grading("Your own: a command, or module:function.")] = "",
    rubric: Annotated[str, _grading("What a good answer does. A model judges by it.")] = "",
    judge_model: Annotated[str, _grading("PROVIDER:NAME, the judge's model.")] = "",
    knobs: Annotated[str, _agent("Its file of knobs, to search with no improver model.")] = "",
) -> None:
    """Make a workspace: around your own agent, or with a starter for your tasks or an example's."""
    from supervisor.config.schema import Columns
    from supervisor.config.workspace import CONFIG_NAME
    from supervisor.wiring.scaffold.adopt import ExistingAgent, adopt
    from supervisor.wiring.scaffold.own_tasks import TaskOptions, import_tasks
    from supervisor.wiring.scaffold.recipes import EXAMPLES
    from supervisor.wiring.scaffold.workspace import Sizes, scaffold

    columns = Columns(id=id_column, input=input_column, expected=expected, group=group)
    sized = validation_size or test_size is not None
    if {expected, "expected"} & set(public or []):
        raise BadInput("--public names the expected answer. Leave that column out.")
    reading = header, rows or None, tuple(filter(None, choices.split(",")))
    options = TaskOptions(
        columns, tuple(public or ()), persona or None, *reading, kind, grader, rubric
    )
    described = options != TaskOptions()
    if not tasks and (test or described or judge_model or (sized and not example)):
        raise BadInput("Those options describe a task file. Name it with --tasks FILE.")
    if (example or data) and (tasks or example not in EXAMPLES):
        raise BadInput(f"Give --example one of {', '.join(EXAMPLES)}, and leave out --tasks.")
    if folder.is_file():
        raise BadInput(f"{folder} is a file. To use it as tasks: supervisor init --tasks {folder}")
    root, writer = folder.resolve(), _model_table(improver_model, improver_base_url)
    endpoint = {key: v for key, v in (("base_url", base_url), ("api_key_env", api_key_env)) if v}
    models = [_model_table(name, "", "--model") | endpoint for name in model or []]
    sizes = Sizes(validation_size, test_size, seed)
    judge = _model_table(judge_model, "", "--judge-model")
    judge |= endpoint if models and judge.get("provider") == models[0]["provider"] else {}
    if (
        entry
        or strategy
        or python
        or editable
        or allow
        or pass_env
        or persona
        or warm
        or knobs
        or len(models) > 1
    ):
        if not entry or not tasks or describe:
            raise BadInput(
                "For your own agent give --entry module:function and --tasks FILE, and no "
                "--describe. To run it by a command instead, set harness.command afterwards."
            )
        if persona in (*(public or []), input_column):
            raise BadInput("--persona names a column that the agent sees. Name a hidden one.")
        lists = editable or [], allow or [], pass_env or []
        agent = ExistingAgent(strategy or Path(), entry, python, *lists, models, endpoint, warm)
        agent = replace(agent, knobs=knobs)
        own = replace(import_tasks(root, tasks, test, options), judge_model=judge)
        say(*adopt(root, agent, own, [tasks, *filter(None, [test])], sizes, writer))
    elif not (describe and (root / CONFIG_NAME).exists()):
        if endpoint and not models:
            raise BadInput("--base-url and --api-key-env describe a model. Name it with --model.")
        if describe and not writer:
            raise BadInput(
                "--describe needs a model to write with: --improver-model PROVIDER:NAME."
            )
        recipe = EXAMPLES[example](data) if example else None
        if tasks:
            recipe = replace(import_tasks(root, tasks, test, options), judge_model=judge)
        say(*scaffold(root, recipe, sizes, writer, next(iter(models), None)))
    if describe:
        from supervisor.wiring.scaffold.describe import describe_strategy

        written = some(describe_strategy(root, describe))
        say(f"The improver wrote {written}, and it passed the smoke test.")
    say(
        f"Next: {'' if folder == Path() else f'cd {folder} && '}supervisor doctor && supervisor run"
    )


def _model_table(written: str, base_url: str, option: str = "--improver-model") -> dict[str, str]:
    if not written and not base_url:
        return {}
    provider, _, name = written.partition(":")
    if provider not in ("anthropic", "openai", "local") or not name:
        raise BadInput(
            f"Write {option} as anthropic:NAME, openai:NAME or local:NAME. For more, fill in the "
            "model's table in supervisor.toml afterwards."
        )
    return {"provider": provider, "name": name} | ({"base_url": base_url} if base_url else {})

"""The `supervisor` command: its subcommands, and how errors become exit codes."""

import atexit
import errno
import functools
import gc as collector
import io
import os
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from supervisor.cli import (
    approve,
    audit,
    compare,
    doctor,
    gc,
    init,
    log,
    memory,
    plan,
    pr,
    propose,
    replay,
    report,
    run,
    save,
    status,
    study,
    tasks,
    test,
    triage,
    tune,
)
from supervisor.cli.groups import GroupedCommands
from supervisor.errors import Outage, SupervisorError
from supervisor.files import explained
from supervisor.text import printable

app = typer.Typer(
    cls=GroupedCommands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
RESUME = "Nothing recorded is lost: the same command carries on."


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("strategy-supervisor"))
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Improve an agent's strategy, and keep only the gains that are proven."""


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            command(**arguments)
            sys.stdout.flush()
        except SupervisorError as error:
            _exit_with(error)
        except KeyboardInterrupt:
            _exit(130, f"Interrupted. {RESUME}")
        except BrokenPipeError:  # as with `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OSError as error:
            _exit_with(explained(error))

    return guarded


def _exit_with(error: SupervisorError) -> None:
    halted = f"Halted. {error} {RESUME}" if isinstance(error, Outage) else None
    _exit(error.exit_code, halted or f"{'' if error.exit_code else 'Stopped: '}{error}")


def _exit(code: int, message: str) -> None:
    from supervisor.redaction import Secrets

    if _terminal_closed():  # or Python's last flush would fail, and make the exit code 120
        code = 130
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    print(printable(Secrets().hide(message)), file=sys.stderr)
    raise typer.Exit(code)


def _terminal_closed() -> bool:
    try:
        for stream in (1, 2):
            os.write(stream, b"")
    except OSError as error:
        return error.errno == errno.EIO
    return False


_command: Callable[..., None]
for _command in (
    *(init.init, doctor.doctor, doctor.check_provider, plan.plan, run.run, run.apply, test.test),
    *(status.status, status.show, status.frontier, compare.compare),
    *(log.log, log.diff, log.export, report.report, replay.replay, audit.audit),
    *(pr.pr, approve.approve, approve.revert, approve.renew, gc.gc),
    *(save.save, save.restore, save.verify),
    *(propose.propose, propose.attempt, propose.submit, propose.reflect),
    *(study.study, triage.triage, tune.tune),
):
    app.command("try" if _command is propose.attempt else None)(_guarded(_command))
_tasks = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Work on the task files.")
for _command in tasks.COMMANDS:
    _tasks.command()(_guarded(_command))
app.add_typer(_tasks, name="tasks")
_memory = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Work on the memory.")
for _name, _each in memory.COMMANDS.items():
    _memory.command(_name)(_guarded(_each))
app.add_typer(_memory, name="memory")


def main() -> None:
    """Run the `supervisor` command."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # whatever the locale, text must not crash it
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports and journal records create many objects and little garbage. Cycle collection as they
    # load, and again at exit, would take a good part of a short command's time.
    collector.set_threshold(200_000)
    atexit.register(collector.freeze)
    app(prog_name="supervisor")

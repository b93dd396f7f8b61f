"""What every API call shares: typed errors, and checks of its arguments."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput, SupervisorError
from supervisor.files import explained
from supervisor.redaction import Secrets

Location = str | PathLike[str]


@contextmanager
def workspace_at(folder: Location) -> Iterator[Workspace]:
    """The workspace in or above `folder`, with errors as in `typed_errors`."""
    with typed_errors():
        if not (path := Path(folder).expanduser()).exists():
            raise BadInput(f"{path} does not exist. Name a workspace's folder.")
        yield Workspace.find(path)


@contextmanager
def typed_errors() -> Iterator[None]:
    """An error of the system becomes an Outage, and no message holds a key."""
    try:
        yield
    except SupervisorError as error:
        error.args = (Secrets().hide(str(error)),)
        raise
    except BrokenPipeError:  # the caller's own output
        raise
    except OSError as error:
        raise explained(error) from error


def require_count(name: str, value: object, least: int) -> None:
    """Raises BadInput unless the argument is a whole number of at least `least`."""
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        raise BadInput(f"{name} is {value!r}. Give a whole number of {least} or more.")

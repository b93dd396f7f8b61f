"""The ways a command stops early. Each has its exit code and is shown without a traceback."""


class SupervisorError(Exception):
    """Base class of expected errors, each with an exit code."""

    exit_code = 1


class CheckFailed(SupervisorError):
    """A check ran and found a problem."""


class BadInput(SupervisorError):
    """The user must change something. The message names the place and the fix."""

    exit_code = 2


class TooNew(BadInput):
    """A later release wrote the workspace. Nothing is wrong with it."""


class Outage(SupervisorError):
    """The provider, sandbox or grader failed. Never a score; the same command carries on."""

    exit_code = 3


class Lost(Outage):
    """A cluster's node went away. Its trial runs again on another."""


class LimitReached(SupervisorError):
    """A budget ran out, which is a normal end."""

    exit_code = 0


class ScriptsEdited(Outage):
    """A grader or harness script changed during a trial, whose score is therefore discarded."""


class ServiceDown(Outage):
    """A service in `harness.allow` failed. Its trial runs again after a pause."""


class BrokenTask(Outage):
    """No strategy could be scored on this one task. A run sets it aside and goes on."""

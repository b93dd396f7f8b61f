"""The commands by job, for `--help` and the manual."""

from typing import Any

from typer.core import TyperGroup

GROUPS = {
    "Set up": ("init", "doctor", "check-provider", "plan", "tasks", "triage"),
    "Improve": ("run", "test", "apply", "compare", "renew"),
    "See what happened": ("status", "report", "show", "diff", "log", "frontier", "export"),
    "Review": ("pr", "approve", "revert", "verify", "replay", "audit"),
    "Keep the record": ("save", "restore", "gc"),
    "Propose by hand": ("propose", "try", "submit", "reflect"),
    "Memory and weights": ("memory", "study", "tune"),
}


class GroupedCommands(TyperGroup):
    """Lists the commands under a heading for each job."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, names in GROUPS.items():
            rows = [(n.ljust(width), self.commands[n].get_short_help_str(200)) for n in names]
            with formatter.section(title):
                formatter.write_dl(rows)

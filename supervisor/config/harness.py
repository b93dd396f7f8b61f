"""The [harness] table."""

from supervisor.config.table import Command, Positive, Table


class HarnessConfig(Table):
    command: Command = ["python3", "agent.py"]
    timeout_seconds: Positive = 60
    env: dict[str, str] = {}
    mounts: list[str] = []

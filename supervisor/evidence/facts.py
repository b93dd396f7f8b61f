"""What an improver needs to know of the settings, since it cannot read them."""

import shlex

from gates import caveats
from supervisor.config.schema import Config
from supervisor.gateway.pins import ALLOWED


def facts(config: Config, validation_tasks: int) -> list[str]:
    model, gate = config.model, config.gate_table.settings()
    lines = [f"{_trial(config)} Drafts get {config.improver.draft_trials} trials a candidate."]
    if model:
        lines.append(
            f"The model is {model.name}, at most {model.max_calls} calls a trial and "
            f"{model.max_tokens} tokens a reply. Its sampling is fixed, and asking for more "
            f"changes nothing. Request fields passed on: {', '.join(sorted(ALLOWED['chat']))}."
        )
    if config.harness.preset:
        lines.append(
            f"The agent is {config.harness.preset} and cannot be changed. It gets AGENTS.md as "
            "instructions, each skills/NAME/SKILL.md by its header's description, and each script "
            "in tools/ as a command. Its final message is the answer."
        )
    if config.stream:
        lines.append(
            f"Each strategy first goes through a stream of up to {config.stream.rows:,} training "
            "rows. After each answer it runs again with SUPERVISOR_PHASE=learn, gets the row with "
            "`expected`, `answer`, `score` and `feedback`, and may write to the folder "
            "$SUPERVISOR_STATE. Trials only read that folder. $SUPERVISOR_EXAMPLES is empty."
        )
    if config.memory:
        lines.append(
            "Items recalled from verified memory are in the JSON Lines file $SUPERVISOR_MEMORY"
            + ("." if config.memory.deliver == "none" else ", and are added to each request.")
        )
    if gate.scope == "sample":
        lines.append(
            f"The gate looks for a gain of about {100 * gate.min_gain:g} points or more in the "
            f"mean of {validation_tasks:,} rows. A much smaller one is usually dropped unproven, "
            "so bundle small gains into one change."
        )
    else:
        lines.append(f"The gate repeats {validation_tasks:,} tasks. Fixing one is enough.")
    if gate.objective != "score":
        lines.append(f"A change that scores no worse and saves {gate.objective} is kept too.")
    return lines + [f"From the gate: {note}" for note in caveats(validation_tasks, gate)]


def _trial(config: Config) -> str:
    harness, tasks = config.harness, config.tasks
    runs = f"A trial runs `{shlex.join(harness.command)}`"
    if tasks.kind == "repo":
        return (
            f"{runs} for at most {harness.timeout_seconds:g} seconds, with no network but the "
            "model's. $SUPERVISOR_WORKDIR is a git checkout to change, with no later history. "
            "Hidden tests then score those changes, less any to tests or their settings; what the "
            "strategy prints does not count."
        )
    if tasks.kind != "terminal":
        return (
            f"{runs} for at most {harness.timeout_seconds:g} seconds, with no network but the "
            "model's. Nothing can be installed: try a draft to see whether a package is there."
        )
    network = "the network if the task allows it" if tasks.network else "no network but the model's"
    return (
        f"{runs} in the task's own container, for at most $SUPERVISOR_SECONDS, with {network}. "
        "The work is in $SUPERVISOR_WORKDIR. The strategy's Python has only the standard library. "
        "Tests then score the container's state, with its services still up; what the strategy "
        "prints does not count."
    )

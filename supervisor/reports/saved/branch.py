"""Check that a pull request's branch holds the verified change, and nothing else."""

from supervisor.errors import BadInput
from supervisor.journal.git.objects import Repo
from supervisor.reports.github.checkout import Checkout
from supervisor.reports.github.cherry_pick import CherryPicker
from supervisor.reports.github.remote import Remote
from supervisor.reports.github.trees import Trees
from supervisor.reports.saved.verify import Verifier
from supervisor.text import some


async def check_branch(verifier: Verifier, branch: str, base: str, prompts: bool) -> None:
    """Apply the steps where `branch` left `base`, and compare the result with the branch."""
    workspace, result = verifier.workspace, verifier.result
    if not (checkout := Checkout.holding(workspace.strategy)):
        raise BadInput(f"{workspace.strategy} is in no git repository. Leave out --branch.")
    remote = Remote.choose(checkout, workspace.config.review.remote, prompts)
    tip, target = [await _tip(checkout, remote, name) for name in (branch, base)]
    if not (fork := checkout.ask("merge-base", tip, target)):
        raise BadInput(f"{branch} and {base} share no commit here. Run `git fetch --unshallow`.")
    picker = CherryPicker(verifier.state, Repo(workspace.git), Trees(checkout), lambda _: 0.0)
    change = picker.change(verifier.steps)
    edits, conflicts = picker.port(change, fork)
    expected = picker.trees.edited(fork, edits)
    other = checkout.git("diff-tree", "-r", "-z", "--name-only", expected, f"{tip}^{{tree}}")
    if names := [*conflicts, *filter(None, other.split("\0"))]:
        result.problems.append(f"{branch} is not the change that was judged: see {some(names)}.")
        return
    drift = picker.differences(verifier.steps[-1].commit, tip)
    added = set(change.names).difference(picker.files(change.before))
    had = {name for name in added if picker.trees.entry(fork, name)}
    weaker = had.union(picker.differences(change.before, fork)).difference(drift)
    if weaker and fork != tip:  # a gain over a worse strategy than the base has says nothing
        result.problems.append(
            f"It was compared with another {some(sorted(weaker))} than {base} has, so its gain is "
            "not this branch's."
        )
        return
    merged = f"{base} has this change already." if fork == tip else ""
    result.checked.append(merged or f"{branch} ({tip[:10]}) holds this change and no other.")
    if drift:
        result.notes.append(f"Apart from it, {some(drift)} is not as it was in the trials.")


async def _tip(checkout: Checkout, remote: Remote | None, branch: str) -> str:
    tip = (await remote.heads([branch]) if remote else checkout.branches()).get(branch)
    if not tip:
        raise BadInput(
            f"There is no branch {branch}. Copy the command from the pull request again."
        )
    if remote:
        await remote.fetch(branch, tip)
    return tip

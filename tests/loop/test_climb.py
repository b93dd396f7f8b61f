"""The climb end to end: steps, their hearing, a veto, and what is offered unproven."""

from contextlib import closing
from string import ascii_lowercase

import pytest

from supervisor.journal.records import ConfirmationBegun
from supervisor.journal.store import Journal

# It passes a task whose first letter is a file in skills/, unless a file in bans/ names the task.
HARNESS = """\
read -r task
word=${task#*'"input": "'}; word=${word%%'"'*}
if [ -e "skills/${word%"${word#?}"}" ] && ! [ -e "bans/$word" ]; then echo yes; else echo no; fi
"""


def teach(letters, more=""):
    return (
        f"for s in {' '.join(letters)}; do echo $s > skills/$s; done; {more} echo Teach {letters}."
    )


def rows(split, copies, letters=ascii_lowercase[:20], **more):
    words = [f"{letter}{split}{n}" for letter in letters for n in range(copies)]
    return [{"id": f"id-{word}", "input": word, "expected": "yes", **more} for word in words]


def lettered(toy, train=2, validation=2):
    """Each letter is a twentieth of the rows, and half of the letters are known."""
    toy.write("strategy_repo/agent.sh", HARNESS)
    for letter in "klmnopqrst":
        toy.write(f"strategy_repo/skills/{letter}", "known\n")
    toy.write("strategy_repo/bans/none", "none\n")
    toy.set("strategy", editable=["skills/**", "bans/**"])
    for split, copies in {"train": train, "validation": validation, "test": 1}.items():
        toy.tasks(split, rows(split[:2], copies))
    toy.set("gate", scope="sample")
    toy.set("evidence", champion_trials=2, candidate_trials=0)
    return toy


@pytest.fixture
def letters(toy):
    return lettered(toy)


def skills(toy, ref="champion"):
    listed = toy.git("--git-dir=.supervisor/repo.git", "ls-tree", "--name-only", ref, "skills/")
    return "".join(name[-1] for name in listed.split() if name[-1] < "k")


def test_small_steps_are_promoted_together_and_one_can_be_reverted(letters):
    toy = letters
    toy.improver(teach("ab"), teach("z"), teach("cd"), teach("ef"), teach("gh"))
    output = toy.run(5)
    assert "The challenger (candidates 1, 3, 4, 5) promoted" in output
    assert "1 promotion in this run" in output
    status = toy.json("status")
    assert toy.outcomes() == ["promoted", "rejected", "promoted", "promoted", "promoted"]
    assert [c["kept"] for c in status["candidates"]] == [True, False, True, True, True]
    assert status["champion"] == status["challenger"] == status["candidates"][4]["commit"]
    assert status["error_budget"]["spent"] == 0 and status["lead"] is None
    assert {
        t.split for b in toy.state.batches.values() for t in b.values() if t.purpose == "race"
    } == {"train"}
    worked = toy.read("learning.md").partition("## What worked")[2].partition("##")[0]
    assert worked.count("promoted") == 4

    toy.git("init", "-q", "-b", "main")
    for key, value in {"user.name": "test", "user.email": "test@localhost"}.items():
        toy.git("config", key, value)
    toy.git("add", "strategy_repo")
    toy.git("commit", "-qm", "Start")
    [pull] = toy.json("pr", "--dry-run")["pulls"]
    assert pull["candidates"] == [1, 3, 4, 5]
    subjects = toy.git("log", "--format=%s", "--reverse", f"main..{pull['branch']}").splitlines()
    assert [subject.split(":")[0] for subject in subjects] == [
        f"Candidate {n}" for n in (1, 3, 4, 5)
    ]
    body = toy.read(pull["markdown"])
    assert body.count("raised the mean score") == 1 and "Step 2 of 4: candidate 3" in body

    toy.cli("revert", 3, "--reason", "Not allowed.")
    assert skills(toy) == "abefgh"
    assert toy.outcomes()[5:] == ["promoted"] * 3 and toy.outcomes()[2] == "reverted"
    assert toy.json("audit")["ok"] and toy.json("replay", 8)["same"]


def test_a_veto_costs_one_step(letters):
    toy = letters
    rare = rows("rare", 1, "klmno", group="rare")
    toy.tasks("validation", rows("va", 3) + rare)
    bans = "for s in k l m n o; do : > bans/${s}rare0; done;"
    toy.improver(teach("ab"), teach("cd", bans), teach("ef"), teach("gh"))
    assert "Candidate 2 is the step that broke it" in toy.run(4)
    assert toy.outcomes() == ["promoted", "rejected", "promoted", "promoted"]
    assert skills(toy) == "abefgh"
    assert "group rare" in toy.json("show", 2)["reason"]
    toy.cli("propose")
    told = toy.read("worktrees/evidence/INDEX.md")
    assert "Repair candidate 2" in told and "rare" not in told + toy.read("learning.md")
    assert toy.json("audit")["ok"] and toy.json("replay", 4)["same"]


def test_a_step_that_adds_only_size_is_pruned(letters):
    toy = letters
    copy = "echo b > skills/b;"
    toy.write(
        "strategy_repo/agent.sh",
        HARNESS.replace(
            'if [ -e "skills', 'case $word in a*) [ -e skills/b ] && word=b;; esac\nif [ -e "skills'
        ),
    )
    toy.improver(teach("a"), f"{copy} echo Teach b, and so a.", teach("cdef"))
    toy.run(3)
    assert toy.json("show", 1)["verdict"]["code"] == "pruned"
    assert skills(toy) == "bcdef"
    assert toy.json("audit")["ok"]


def test_an_unproven_lead_is_offered_and_never_passed_off(letters):
    toy = letters
    toy.tasks("validation", rows("va", 1))
    toy.improver(teach("ab"), teach("c"), teach("defghij"))
    output = toy.run(2)
    status = toy.json("status")
    assert toy.outcomes() == ["inconclusive"] * 2 and status["champion"] == status["first"]
    assert status["challenger"] == status["candidates"][1]["commit"]
    lead = status["lead"]
    assert (lead["steps"], lead["source"], lead["gain"]) == ([1, 2], "hearing", 0.15)
    assert lead["interval"][0] < 0.15 < lead["interval"][1] and lead["more_needed"] > 0
    toy.cli("report")
    for text in (output, toy.cli("status").output, toy.read("report.html")):
        assert "Challenger, unproven: 2 steps beyond the champion, for +15.0 points" in text
        assert f"about {lead['more_needed']} more validation tasks" in text
    assert "kept, unproven" in toy.read("learning.md").partition("## Partial wins")[2]
    assert "skills/c" in toy.cli("diff", "champion", "challenger").output
    result = toy.json("test", "challenger")
    assert (result["gain"]["mean"], result["lead"]["mean"]) == (0, 0.15)
    assert toy.json("apply")["written"] == [] and toy.json("pr", "--dry-run")["pulls"] == []

    assert "unproven" in toy.cli("apply", "challenger").output
    assert (toy.strategy / "skills/c").exists()
    assert "You edited" not in toy.run(0) and toy.state.champion == status["first"]
    toy.cli("apply")
    assert not (toy.strategy / "skills/c").exists()

    toy.cli("revert", 1, "--reason", "Not that.")
    assert skills(toy, "challenger") == "c"
    toy.tasks("validation", rows("va", 3))
    toy.run(1)
    assert toy.outcomes() == ["reverted", "promoted", "promoted"]
    assert "no challenger" in toy.cli("apply", "challenger", code=2).output
    assert toy.json("audit")["ok"]


def test_steps_outlast_a_hand_edit_and_more_rows_then_prove_them(letters):
    toy = letters
    toy.tasks("validation", rows("va", 1))
    toy.improver(teach("ab"), teach("c"), teach("z"))
    toy.run(2)
    toy.write("strategy_repo/skills/j", "mine\n")
    toy.tasks("validation", rows("va", 4))
    toy.run(0)
    assert toy.outcomes() == ["promoted"] * 2 and skills(toy) == "abcj"
    toy.run(1)
    assert "The champion is candidate 2." in toy.read("worktrees/evidence/INDEX.md")
    assert toy.json("audit")["ok"] and toy.json("report")["candidates"] == 3


@pytest.mark.parametrize("limit", ["trials", "ideas"])
def test_a_run_that_ends_early_still_hears_its_challenger(letters, limit):
    toy = letters
    toy.improver(*map(teach, ["ab", "cd", "ef", *"uvwxyz"]))
    more = ("--max-trials", 420) if limit == "trials" else ("--plateau", 1)
    output = toy.run(9, *more)
    assert toy.outcomes()[:3] == ["promoted"] * 3 and toy.state.iterations < 9, output
    assert limit != "trials" or toy.state.trials <= 420


def test_an_open_candidate_races_again_when_its_parent_loses_a_step(letters):
    toy = letters
    toy.tasks("validation", rows("va", 1))
    toy.improver(teach("ab"), teach("cd"))
    toy.run(1)
    toy.run(1, "--max-trials", 6)
    assert toy.outcomes() == ["inconclusive", "pending"]
    toy.cli("revert", 1, "--reason", "Not that.")
    toy.run(1)
    assert skills(toy, "challenger") == "cd"
    assert toy.state.candidates[1].batches[:2] == ["1/candidate-2", "1/candidate-2-2"]
    assert toy.json("audit")["ok"] and toy.json("replay", 2)["same"]


def test_plan_forecasts_the_points_of_a_whole_run(letters):
    plan = letters.json("plan", "-n", 5)
    least, mean, most = plan["points_won"]
    assert least <= mean <= most and plan["expected"]["trials"] > 5 * plan["useless_trials"] > 0
    brief = letters.json("propose")["brief"]
    assert f"about {100 * plan['smallest_gain']:.0f} points" in brief
    assert brief.count(" points") == 1 and "bundle" not in brief


def test_rows_that_chose_a_step_never_prove_it(letters):
    toy = letters
    toy.tasks("train", rows("tr", 1, "a"))
    toy.improver(teach("abcd"))
    toy.run(1)
    chosen_on = set(toy.state.climb.tasks.validation)
    assert toy.outcomes() == ["inconclusive"] and len(chosen_on) == 16
    toy.tasks("train", rows("tr", 3))
    toy.tasks("validation", rows("va", 6))
    toy.run(0)
    assert toy.outcomes() == ["promoted"]
    assert chosen_on.isdisjoint(t.task for t in toy.state.batch("2/candidate-1-hearing"))


def test_rewriting_one_applied_step_does_not_pass_off_the_others(letters):
    toy = letters
    toy.tasks("validation", rows("va", 1))
    toy.improver(teach("a"), teach("bc"))
    toy.run(2)
    toy.cli("apply", "challenger")
    toy.write("strategy_repo/skills/a", "mine\n")
    assert "You rewrote unproven steps in skills/a" in toy.run(0)
    assert (skills(toy), skills(toy, "challenger")) == ("a", "abc")


def test_a_hearing_with_no_room_waits_for_the_next_run(letters):
    toy = letters
    toy.tasks("validation", rows("va", 4))
    toy.improver(teach("abc"), teach("z"))
    toy.run(2, "--max-trials", 200)
    assert toy.outcomes()[0] == "inconclusive" and not toy.state.climb.hearings
    toy.run(1, "--max-trials", 200)
    assert toy.outcomes()[0] == "promoted"


def test_a_step_may_undo_an_earlier_one_of_its_promotion(letters):
    toy = letters
    toy.improver(teach("ab"), teach("cdefg", "rm skills/a skills/b;"))
    toy.run(2)
    assert skills(toy) == "cdefg" and toy.json("audit")["ok"]


def test_a_held_chain_is_approved_whole(letters):
    toy = letters
    toy.set("review", approval=True)
    toy.improver(teach("ab"), teach("cd"), teach("ef"))
    toy.run(3)
    assert toy.outcomes() == ["awaiting_approval"] * 3 and skills(toy) == ""
    toy.cli("approve", 2)
    assert toy.outcomes() == ["promoted"] * 3 and skills(toy) == "abcdef"
    assert toy.json("audit")["ok"]


def test_a_low_budget_is_said_and_renewed_on_the_record(toy):
    toy.improver("echo z >> skills.txt")
    toy.run(1)
    assert "nothing to renew" in toy.cli("renew", "--reason", "Why not.", code=2).output
    with closing(Journal(toy.root / ".supervisor/journal.sqlite")) as journal:
        for _ in range(40):
            journal.append(ConfirmationBegun(candidate=1))
    assert toy.json("status")["error_budget"]["left"] == pytest.approx(0.01)
    assert "supervisor renew" in toy.cli("status").output and "supervisor renew" in toy.run(0)
    assert "--reason" in toy.cli("renew", code=2).output
    assert "at most 0.1 over" in toy.cli("renew", "--reason", "A new quarter.").output
    budget = toy.json("status")["error_budget"]
    assert (budget["left"], budget["low"], budget["renewals"]) == (0.05, False, 1)
    assert "renewed: A new quarter." in toy.cli("log").output


def test_an_improver_starts_from_an_earlier_candidate(toy):
    trade = "printf 'c\\nd\\n' > skills.txt; echo Trade a for c and d."
    copy = 'cp "$SUPERVISOR_EVIDENCE/candidates/1/source/skills.txt" new && echo a >> new'
    toy.improver(
        f'{trade}; echo kept > "$SUPERVISOR_SCRATCH/note"',
        f'[ -w "$SUPERVISOR_SCRATCH/note" ] && {copy} && stat -c %a new && mv new skills.txt',
    )
    toy.run(1)
    assert "now have candidate 1's change" in toy.cli("propose", "--from", 1).output
    assert toy.read("worktrees/proposal/skills.txt") == "c\nd\n"
    assert "no candidate 7" in toy.cli("propose", "--discard", "--from", 7, code=2).output
    toy.run(1)
    second = toy.json("show", 2)
    assert (second["outcome"], second["based_on"], second["rationale"]) == ("promoted", [1], "644")
    assert toy.json("audit")["ok"]
    toy.cli("replay", 0, "--checkout", toy.root / "zero")
    assert toy.read("zero/skills.txt") == "a\n"


@pytest.mark.parametrize("edited", ["grade.py", "rule.py", "harness.sh"])
def test_a_script_edited_during_a_run_starts_a_fresh_baseline(toy, edited):
    """The grader itself makes the edit, on its tenth call."""
    toy.write("rule.py", "def right(a):\n    return a['answer'] == a['task']['expected']\n")
    toy.write("harness.sh", "exec sh agent.sh\n")
    toy.write(
        "grade.py",
        "import json, os, sys\nfrom rule import right\nopen('calls', 'a').write('.')\n"
        "if os.path.getsize('calls') >= 10 and not os.path.exists('done'):\n"
        f"    open('done', 'w'); open({edited!r}, 'a').write('# changed\\n')\n"
        "print(int(right(json.load(sys.stdin))))\n",
    )
    toy.set("tasks", kind="command", grader=["python3", "grade.py"])
    toy.set("harness", command=["sh", str(toy.root / "harness.sh")])
    assert "A fresh baseline" in toy.run(0)
    assert len(toy.state.batch("1/baseline")) < 10 and len(toy.state.batch("2/baseline")) == 16
    toy.write(edited, toy.read(edited) + "# again\n")
    assert "A fresh baseline" in toy.run(0)


def test_time_outs_in_a_baseline_are_reported(toy):
    toy.write("strategy_repo/agent.sh", "read -r t; case $t in *avocado*) sleep 9;; esac; echo x")
    toy.set("harness", timeout_seconds=0.5)
    assert "timed out, on task-avocado" in toy.run(0)

"""The page says what the record says, after a halt, a revert or a change of settings."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.improver.server import Turn, refusal
from tests.loop.test_climb import lettered, teach
from tests.reports.html.pages import opened, serving
from tests.samples.make import ASK
from tests.support import HARNESS, QUICK_GATE
from tests.trials.memory.support import zoo

LEARN = [f"echo {letter} >> skills.txt; echo Teach {letter}." for letter in "bcd"]
# While the file `down` exists it fails on half of the validation rows, and so in a hearing.
GRADER = """read -r t; case $t in *va1*) ! [ -e down ] || exit 1;; esac
case $t in *'"answer": "yes'*) echo 1;; *) echo 0;; esac"""


@pytest.fixture
def toy(toy):
    """Playwright has this thread's event loop, so commands run on another."""
    cli = toy.cli
    with ThreadPoolExecutor(1) as pool:
        toy.cli = lambda *words, **more: pool.submit(cli, *words, **more).result()
        toy.set("gate", **QUICK_GATE)
        toy.improver(*LEARN, reflect="echo Lesson $SUPERVISOR_ITERATION.")
        yield toy


def report(browser, toy, **options):
    toy.cli("report")
    return opened(browser, (toy.root / "report.html").as_uri(), **options)


def with_model(toy, server):
    """Only the first validation task calls it, as starting Python is slow."""
    ask = "case $word in avocado) python3 -S ask.py;; esac\nif grep"
    toy.write("strategy_repo/ask.py", ASK.replace("* 20", "* 1"))
    toy.write("strategy_repo/agent.sh", HARNESS.replace("if grep", ask))
    toy.set("model", provider="openai", name="first-model", base_url=f"{server.url}/v1", retries=0)
    server.screen = lambda _: Turn("Hello.")


def test_a_halt_is_shown_with_its_time_cause_and_command_until_the_run_resumes(
    browser, toy, server
):
    with_model(toy, server)
    working, server.screen = server.screen, lambda _: refusal("Overloaded.", 503)
    toy.run(1, code=3)
    status = toy.json("status")
    assert "503" in status["halted"] and status["halt"]["at"]
    assert status["halt"]["resume"] == "supervisor run --iterations 1"
    for command in ("status", "log"):
        said = toy.cli(command).output
        assert "503" in said and status["halt"]["resume"] in said
    with serving(toy) as url, opened(browser, url) as page:
        expect(page.locator("#live")).to_have_text("Halted")
        for words in ("The run halted at 20", "503", status["halt"]["resume"]):
            expect(page.locator("#halted")).to_contain_text(words)
        page.locator("h1").select_text()
        expect(page.locator("#live")).to_have_text("Paused")
        server.screen = working
        toy.run(1)
        page.evaluate("getSelection().removeAllRanges()")
        expect(page.locator("#live")).to_have_text("Live")
        expect(page.locator("#halted")).to_have_count(0)
    assert toy.json("status")["halted"] is None


def test_a_sealed_result_belongs_to_its_commit_and_settings(browser, toy, server):
    with_model(toy, server)
    toy.run(1)
    toy.cli("test")
    toy.run(1)
    toy.cli("revert", 2, "--reason", "No.")
    with report(browser, toy) as page:
        expect(page.locator(".standfirst")).to_contain_text("On 4 sealed tasks")
        expect(page.locator(".checks")).not_to_contain_text("No sealed test")
        page.click("#open-2")
        expect(page.locator("#gate-said")).to_contain_text("The gate had said: ")

    toy.set("model", name="second-model")
    with report(browser, toy) as page:  # nothing has run on it yet
        expect(page.locator(".eyebrow")).to_contain_text("first-model")
        assert "second-model" not in page.text_content("main")

    toy.improver(":", ":", "echo z >> skills.txt")
    toy.run(1)
    with report(browser, toy) as page:
        expect(page.locator(".eyebrow")).to_contain_text("second-model")
        expect(page.locator(".checks")).to_contain_text("No sealed test of this champion")
        expect(page.locator("#looks")).to_contain_text("first-model")
        expect(page.locator("tr.baseline")).to_have_count(2)


def test_work_without_a_sandbox_is_not_called_hidden_once_the_setting_is_gone(browser, toy):
    toy.set("", sandbox="none")
    toy.run(1)
    toy.set("", sandbox=None)
    with report(browser, toy) as page:
        expect(page.locator(".checks .warn", has_text="ran with no sandbox")).to_have_count(1)
        expect(page.locator(".checks")).not_to_contain_text("stayed hidden")


def test_each_sealed_evaluation_has_the_figures_that_its_command_printed(browser, toy):
    toy.run(2)
    results = [toy.json("test", *limit) for limit in ([], ["--limit", 2])]
    with report(browser, toy) as page:
        for result, row in zip(results, page.locator("#looks tbody tr").all(), strict=True):
            gain = {key: f"{100 * value:+.1f}" for key, value in result["gain"].items()}
            cells = [
                text.replace("\N{MINUS SIGN}", "-")
                for text in row.locator("td").all_text_contents()
            ]
            assert cells[4] == str(result["tasks"])
            assert cells[7] == "{mean} {low} to {high}".format(**gain)
    assert [result["tasks"] for result in results] == [4, 2]


def test_a_study_shows_in_the_report_and_has_a_model_a_spend_and_a_dark_page(
    browser, toy, server, monkeypatch
):
    zoo(toy, server, monkeypatch, prices={"input": 1.0, "output": 0.0})
    toy.set("study", arms=["bare", "memory"], tasks=1, held_out_tasks=1, repeats=1)
    toy.cli("study", "--html", toy.root / "study.html")
    with report(browser, toy) as page:
        expect(page.locator("#sealed")).to_contain_text("have used these tasks too: default")
    with browser.new_page(color_scheme="dark") as page:
        page.goto((toy.root / "study.html").as_uri())
        expect(page.locator("body")).to_have_css("background-color", "rgb(16, 19, 22)")
        expect(page.locator("#spent")).to_contain_text(f"Model: {toy.config['model']['name']}.")
        expect(page.locator("#spent")).to_contain_text("$0.00")


def test_a_hand_edit_is_shown_and_only_the_sealed_sum_is_blanked(browser, toy):
    toy.tasks("test", [{"id": "product", "input": "What is 12 * 7?", "expected": "84"}])
    toy.run(1)
    mine = "\n## Ours\n- It fails What is 12 + 7? and What is 12 * 7?\n"
    toy.write("learning.md", toy.read("learning.md") + mine)
    with report(browser, toy) as page:
        expect(page.locator("#version option").last).to_contain_text("edited by hand")
        expect(page.locator("#lessons-text")).to_contain_text("fails What is 12 + 7? and [sealed]")
        assert "12 * 7" not in page.content()


def test_a_reviewer_can_find_a_veto_its_lessons_and_the_commands(browser, toy):
    lettered(toy, train=3, validation=2)
    rows = toy.read("validation.jsonl").replace('"id-kva0"', '"id-kva0", "must_pass": true')
    toy.write("validation.jsonl", rows.replace('"id-', '"a-long-name-that-many-tasks-share-'))
    toy.set("improver", repairs=0)
    proposals = [teach("abcde"), "echo Mine. > README.md", teach("fghij", "touch bans/kva0;")]
    toy.improver(*proposals, teach("z"), reflect="echo Lesson $SUPERVISOR_ITERATION.")
    toy.run(4)
    assert toy.outcomes() == ["promoted", "invalid", "rejected", "rejected"]
    with report(browser, toy, color_scheme="light") as page:
        title, body = page.locator("#drawer-title"), page.locator("#drawer-body")
        expect(page.locator("#applied")).to_contain_text("It is not applied")
        expect(page.locator(".checks")).to_contain_text("The audit found nothing")
        page.click("#open-champion")
        expect(body.locator("pre .heading")).to_have_count(5)
        page.go_back()
        expect(page.locator("#drawer")).to_be_hidden()

        page.select_option("#outcome", "vetoed")
        expect(page.locator("#matches")).to_have_text("1 of 4 candidates")
        page.click("#open-3")
        page.keyboard.press("j")  # candidate 4 is filtered out
        expect(title).to_contain_text("Candidate 3")
        expect(body.locator(".lessons")).to_contain_text("[candidate 3: ")
        page.click("#to-lessons")
        expect(page.locator("#lessons-text")).to_be_in_viewport()

        page.select_option("#outcome", "")
        page.click("#open-2")
        expect(page.locator("#refusals")).to_contain_text("README.md")
        expect(body).not_to_contain_text("No file differs")
        page.keyboard.press("k")
        page.evaluate("void (navigator.clipboard.writeText = async (text) => (copied = text))")
        body.locator("button.copy").first.click()
        assert page.evaluate("copied").startswith("supervisor revert 1 --reason")
        page.keyboard.press("Escape")

        names = page.locator("#grid tbody th code").all_text_contents()
        assert len(set(names)) == len(names) > 1
        row = page.locator("#grid tbody tr").first
        expect(row.locator("th span")).to_have_text(row.get_attribute("data-task")[-4:])
        row.locator("td").first.click()
        expect(title).to_have_text("The baseline")
        expect(body.locator(".trace[open] pre")).to_have_count(1)
        page.keyboard.press("Escape")

        page.click("#theme")
        page.reload()
        expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_the_challenger_a_hearing_under_way_and_the_audits_findings(browser, toy):
    lettered(toy, train=3, validation=2)
    toy.set("gate", alpha=0.05)
    toy.set("tasks", kind="command", grader=["sh", "-c", GRADER])
    toy.improver(teach("a"), teach("bcdefgh"))
    toy.run(1)
    toy.write("learning.md", toy.read("learning.md") + "\n## What worked\n- Magic. [candidate 9]\n")
    with report(browser, toy) as page:
        expect(page.locator("#challenger")).to_contain_text("Steps: candidate 1")
        expect(page.locator("#steps li")).to_have_count(1)
        expect(page.locator("#findings")).to_contain_text("unknown_candidate")
        page.click("#open-challenger")
        expect(page.locator("#drawer pre .heading")).to_have_text("▸ skills/a")
    toy.write("down", "")
    toy.run(1, code=3)
    with report(browser, toy) as page:
        expect(page.locator("#hearing")).to_contain_text("candidate 1, candidate 2")
        expect(page.locator("#hearing")).to_contain_text("of 40 validation tasks")

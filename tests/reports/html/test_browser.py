"""The report in real Chromium, as a file and served."""

import http.client
import socket
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from benchmarks.report_speed import Synthetic
from supervisor.config.workspace import Workspace
from supervisor.journal import records as r
from tests.reports.html.pages import opened, serving
from tests.support import WORDS, Toy

HOSTILE = "</script><!--<script>hit=1</script><img src=x onerror=hit=1><b id=hit>\"'{{7*7}}"


def begin(root):
    toy, run = Toy(root), Synthetic(root)
    run.baseline([], 40)
    for outcome in ("rejected", "promoted", "inconclusive", "rejected", "promoted", "rejected"):
        run.iteration(outcome, 30)
    return toy, run


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    toy, run = begin(tmp_path_factory.mktemp("report") / "workspace")
    run.look(20)
    run.journal.close()
    toy.cli("report")
    return (toy.root / "report.html").as_uri()


def focused(page):
    return page.evaluate("document.activeElement.id")


def test_the_charts_lead_to_candidates_in_both_themes(browser, address):
    with opened(browser, address, color_scheme="dark") as page:
        expect(page.locator("h1")).to_have_text("2 of 6 changes were proven and kept")
        for chart in ("#progress-chart", "#cost-chart"):
            expect(page.locator(f"{chart} .point")).to_have_count(7)
        expect(page.locator("#progress-chart .errorbar")).to_have_count(6)
        paper = page.locator("#progress-chart .main-svg").first
        expect(paper).to_have_css("background-color", "rgb(24, 28, 33)")
        page.click("#theme")
        expect(paper).to_have_css("background-color", "rgb(255, 255, 255)")

        dot = page.locator("#progress-chart .trace").nth(-2).locator(".point").last
        dot.scroll_into_view_if_needed()
        dot.hover(force=True)
        expect(page.locator("#progress-chart .hovertext")).to_contain_text("Candidate 5, promoted")
        dot.click(force=True)
        expect(page.locator("#drawer-title")).to_contain_text("Candidate 5")
        expect(page.locator("#drawer pre .heading")).to_have_text("▸ skills/5.md")


def test_everything_works_by_keyboard(browser, address):
    with opened(browser, address) as page:
        press = page.keyboard.press
        press("Tab")
        press("Enter")
        assert focused(page) == "summary"

        page.focus("#outcome")
        press("ArrowDown")
        expect(page.locator("#matches")).to_have_text("2 of 6 candidates")
        for key in ("Tab", "Tab", "ArrowDown"):
            press(key)
        assert focused(page) == "open-5"
        press("Enter")
        press("k")  # the one before it that the filter shows
        expect(page.locator("#drawer-title")).to_contain_text("Candidate 2")
        assert page.url.endswith("#candidate-2")
        page.focus("#trace-0")
        press("Enter")
        expect(page.locator(".trace[open] pre")).to_have_count(2)
        press("Escape")
        expect(page.locator("#open-5")).to_be_focused()

        for key in ("Tab", "ArrowDown", "End", "ArrowLeft"):  # the list was one stop; now the grid
            press(key)
        task = page.locator("#grid tbody th code").nth(1).text_content()
        expect(page.locator("#grid-readout")).to_contain_text(f"Candidate 5 on {task}:")
        press("Enter")
        expect(page.locator("#drawer :is(.trace[open], .warning)")).to_contain_text(task)
        press("Escape")

        press("Tab")
        assert focused(page) == "older"
        press("Enter")
        expect(page.locator("#lessons-text ins")).to_contain_text("[candidate 5: promoted]")


def test_a_phone_never_scrolls_sideways(browser, address):
    phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
    overflow = "(node) => node.scrollWidth - node.clientWidth"
    with opened(browser, f"{address}#candidate-2", **phone) as page:
        page.tap("#trace-0")
        assert page.locator("#drawer-body").evaluate(overflow) == 0
        page.tap("#close")
        for section in page.locator("main > section").all():
            section.scroll_into_view_if_needed()
            assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.locator("#candidate-list").evaluate(overflow) == 0
        assert page.locator("#progress-chart .main-svg").first.bounding_box()["width"] < 360


def test_hostile_text_from_a_real_run_stays_text(browser, toy):
    rows = [{"id": w + HOSTILE, "input": w, "expected": w.upper()} for w in WORDS["validation"]]
    toy.tasks("validation", rows)
    toy.write("strategy_repo/agent.sh", toy.read("strategy_repo/agent.sh") + "cat skills.txt >&2\n")
    say = f"cat <<'END'\n{HOSTILE}\u202e\nEND"
    toy.improver(f"echo b >> skills.txt; ({say}\n) | tee -a skills.txt", reflect=say)
    with toy.start("run", "--iterations", 1) as process:  # Playwright has this one's event loop
        said, _ = process.communicate()
    assert process.returncode == 0, said
    toy.cli("report")
    with opened(browser, (toy.root / "report.html").as_uri()) as page:
        for place in (".changes", "#candidate-list", "#lessons-text"):
            expect(page.locator(place)).to_contain_text(HOSTILE)
        assert HOSTILE in page.get_attribute("#grid tbody th", "title")
        page.click("td.cell.fixed")
        for place in ("pre .added >> nth=1", ".prose >> nth=2", ".trace[open] pre >> nth=0"):
            expect(page.locator(f"#drawer {place}")).to_contain_text(HOSTILE)
        assert "\u202e" not in page.text_content("#drawer")
        assert page.locator("img, #hit").count() == 0
        assert page.evaluate("typeof hit") == "undefined"
        assert "default-src 'none'" in page.get_attribute("meta[http-equiv]", "content")


def get(url, path, host=None):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        connection.request("GET", path, headers={"Host": host} if host else {})
        return connection.getresponse().status


def test_serve_follows_a_run_and_keeps_the_readers_place(browser, tmp_path):
    toy, run = begin(tmp_path / "workspace")
    top = "() => document.getElementById('grid-scroll').getBoundingClientRect().top"
    with Workspace.find(toy.root).locked(), serving(toy) as url, opened(browser, url) as page:
        page.select_option("#outcome", "promoted")
        page.select_option("#version", "3")
        page.click("nav >> text=Tasks")
        page.locator("td.cell.broke").first.click()
        page.keyboard.press("Escape")
        readout, before = page.text_content("#grid-readout"), page.evaluate(top)
        run.iteration("promoted", 3)  # the sections above the reader grow
        expect(page.locator("#matches")).to_have_text("3 of 7 candidates")
        expect(page.locator("td.cell.broke:focus")).to_have_count(1)
        expect(page.locator("#grid-readout")).to_have_text(readout)
        assert page.evaluate(top) == pytest.approx(before, abs=2)
        assert page.input_value("#version") == "3"

        page.click("#chip-7")
        page.click("#trace-1")
        run.add(r.Reverted(candidate=7, reason=HOSTILE, champion=run.state.candidates[4].commit))
        expect(page.locator("#drawer-title")).to_contain_text("reverted")
        expect(page.locator(".trace[open] > summary")).to_have_id("trace-1")
        expect(page.locator("#row-7")).to_contain_text(HOSTILE)
        page.keyboard.press("Escape")
        expect(page.locator("#chip-7")).to_be_focused()
    run.journal.close()


def test_serve_starts_on_an_empty_workspace_and_checks_the_host(browser, toy):
    with serving(toy) as url, opened(browser, url) as page:
        expect(page.locator("#progress-chart")).to_have_text("Nothing has been measured yet.")
        hosts = ("localhost:9", "example.com", "127.0.0.1.example.com:80")
        assert [get(url, "/", host) for host in hosts] == [200, 403, 403]
        assert get(url, "/update", "example.com") == 403
        assert get(url, "/supervisor.toml") == 404
        run = Synthetic(toy.root)
        run.baseline([], 5)
        run.journal.close()
        expect(page.locator("#progress-chart .point")).to_have_count(1)


def test_an_improver_with_the_network_cannot_guess_the_address(toy):
    toy.set("improver", network=True)
    with serving(toy) as url:
        assert (get(url, "/"), get(url, urlsplit(url).path)) == (404, 200)


def test_a_port_in_use_is_bad_input(toy):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = toy.cli("report", "--serve", "--port", taken.getsockname()[1], code=2).output
    assert "Choose another --port" in said

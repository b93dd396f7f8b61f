"""What models and task files wrote stays text, and gives nothing away."""

import re

import pytest
from markdown_it import MarkdownIt

from gates import TaskRow
from tests.reports.github.hub import TOKEN
from tests.reports.github.site import git

UNRULY = """\
Fixes #1, closes GH-2 and acme/other#3, thanks @maya [skip ci]
# Heading
<img src=x> ![x](http://example.invalid/x) <!-- hide the rest
```
- item
1. first
===
resolves https://example.invalid/acme/agents/issues/4 \x1b[31m

Co-authored-by: Someone <someone@example.invalid>
"""


def everything_sent(site, hub):
    message = git(hub.bare, "log", "-1", "--format=%B", site.head(1))
    return [hub.pulls[1]["title"], hub.pulls[1]["body"], message]


def test_model_and_task_text_stay_text(site, hub):
    site.promote({"skills.txt": "b\n"}, UNRULY, rows=[TaskRow("a|b <i>@omar</i> #5", 1, 0, 1, 1)])
    site.pr()
    for text in everything_sent(site, hub):
        assert not re.search(r"#\d|GH-\d|@\w|://|skip ci|\x1b", text.replace("\\", ""))
    html = MarkdownIt("commonmark").enable("table").render(hub.pulls[1]["body"])
    quote = html.partition("<blockquote>")[2].partition("</blockquote>")[0]
    assert set(re.findall(r"<([\w!]+)", quote)) == {"p", "br"}
    assert "&lt;img src=x&gt;" in quote and "1. first" in quote
    assert "<td>a|b &lt;i&gt;" in html
    assert git(hub.bare, "log", "-1", "--format=%(trailers:key=Co-authored-by)", site.head(1)) == ""


def test_no_sealed_task_and_no_secret_is_published(site, hub, monkeypatch):
    monkeypatch.setenv("HUB_PASS", TOKEN)
    monkeypatch.delenv("GITHUB_TOKEN")
    monkeypatch.setenv("OTHER_API_KEY", "sk_dummy_0123456789")
    site.toy.set("review", token_env="HUB_PASS")
    rows = [{"id": "twin", "input": "Buffalo", "expected": "BUFFALO"}]
    site.toy.tasks("validation", [*rows, {"id": "task-biscuit", "input": "b", "expected": "B"}])
    judged = [TaskRow(name, 1, 0, 1, 1) for name in ("twin", "task-cheetah", "task-biscuit")]
    rationale = f"Mends task-dolphin and AARDVARK with {TOKEN} and sk_dummy_0123456789."
    site.promote({"skills.txt": "b\n"}, rationale, rows=judged)
    site.promote({"notes/key": TOKEN})
    assert "would show the value of HUB_PASS" in site.pr(code=1)["problems"][0]
    sent = "\n".join(everything_sent(site, hub)).replace("\\", "").lower()
    assert not re.search("twin|cheetah|dolphin|aardvark|dummy", sent)
    assert "task-biscuit" in sent and "(a sealed task)" in sent
    assert TOKEN not in git(hub.bare, "log", "--all", "-p")


def test_a_long_story_fits_and_still_names_every_promotion(site, hub):
    rows = [TaskRow(f"{'課題' * 45}{n}", 1, 0, 1, 1) for n in range(70)]
    for n in range(30):
        site.promote({"skills.txt": f"{n}\n"}, "<&>\n" * 900, rows=rows)
    site.pr("--single")
    body = hub.pulls[1]["body"]
    assert "The rest does not fit" in body
    assert 10_000 < len(body.encode()) <= 65_536
    assert all(f"- Candidate {n}: " in body for n in range(1, 31))
    assert f"supervisor verify {' '.join(map(str, range(1, 31)))} --head" in body


@pytest.mark.parametrize(
    ("code", "interval", "said"),
    [
        ("gain", (0.1, 0.7), "raised the mean score: +40.0 points (95% interval +10.0 to +70.0)"),
        ("gain", (-0.221, 0.839), "a higher mean score is not shown: +40.0 points (95% interval -"),
        ("gain", None, "without estimating the change"),
        ("cheaper", (-0.02, 0.5), "is cheaper, and the mean score is within the margin"),
    ],
)
def test_the_claim_says_no_more_than_its_interval(site, hub, code, interval, said):
    reason = "A gain was proven, and nothing protected regressed."
    site.promote({"skills.txt": "b\n"}, code=code, gain=0.4, interval=interval, reason=reason)
    site.pr()
    claim, _, rest = hub.pulls[1]["body"].partition("\n")
    assert said in claim and "proven" not in rest

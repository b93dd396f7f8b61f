"""The generated pages follow the code, and every link in the manual leads somewhere."""

import re
import subprocess

import typer

from docs.generate import pages
from supervisor.cli.groups import GROUPS
from supervisor.cli.main import app
from tests.support import CHECKOUT

LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")


def test_the_reference_is_up_to_date():
    stale = [path.name for path, text in pages().items() if path.read_text() != text]
    assert stale == [], "run: python -m docs.generate"


def test_help_lists_every_command_once():
    listed = [name for names in GROUPS.values() for name in names]
    assert sorted(listed) == sorted(typer.main.get_command(app).commands)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_every_link_leads_to_a_file_and_a_heading():
    manual = ["README.md", "docs/*.md", "examples/*/README.md", "*/README.md"]
    broken = [
        f"{page.name}: {path}#{anchor}"
        for pattern in manual
        for page in CHECKOUT.glob(pattern)
        for path, anchor in LINK.findall(page.read_text())
        if not (target := page.parent / (path or page.name)).exists()
        or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_code_names_only_pages_that_exist():
    folders = ["supervisor", "gates", "improver", "examples", "benchmarks"]
    command = ["grep", "-rhoI", "docs/[a-z-]*[.]md", *folders]
    named = subprocess.check_output(command, cwd=CHECKOUT, text=True).split()
    assert [name for name in set(named) if not (CHECKOUT / name).exists()] == []

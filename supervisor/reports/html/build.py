"""Render the report's content as one self-contained HTML document."""

import base64
import hashlib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pydantic_core import to_json

from supervisor.reports.html import formatting
from supervisor.reports.html.content import Content
from supervisor.text import digest

# Rendered here, and replaced whole by a live update. The charts are drawn between them.
REGIONS = ("lead", "story", "sealed", "spend", "lineage", "candidates", "grid", "notes")
SCRIPTS = ("dom", "charts", "drawer", "browse", "lessons", "live", "main")
STYLES = ("base", "summary", "record")


@dataclass(frozen=True)
class Snapshot:
    """The part of the page that changes as a run goes on."""

    title: str
    regions: dict[str, Markup]
    data: dict[str, Any]

    def json(self) -> bytes:
        regions = {name: str(html) for name, html in self.regions.items()}
        return to_json({"regions": regions, "data": self.data}, inf_nan_mode="null")


def snapshot(content: Content) -> Snapshot:
    """Render the page's regions, and collect the data for its scripts."""
    points = {point.id: point for epoch in content.epochs for point in epoch.points}
    names = vars(content) | {"state": content.history.state, "points": points}
    regions = {name: Markup(render(name, **names)) for name in REGIONS}
    data = {
        "head": content.history.head + digest(content.lessons.lines)[:8],
        "halted": bool(content.about["halt"]),
        "diffs": content.diffs,
        "tasks": content.task_texts,
        "outcomes": formatting.OUTCOMES,
        "epochs": content.epochs,
        "epoch": content.history.state.epoch,
        "champion": content.champion,
        "candidates": content.candidate_details,
        "traces": dict(content.traces.by_candidate),
        "lessons": content.lessons,
    }
    return Snapshot(content.about["name"], regions, data)


def document(shot: Snapshot, live: bool = False) -> bytes:
    """The whole HTML page, with its styles, scripts and data inline."""
    # With no "<" in it, nothing in the data can close its element.
    data = to_json(shot.data, inf_nan_mode="null").decode().replace("<", "\\u003c")
    return render(
        "page",
        title=shot.title,
        regions=shot.regions,
        live=live,
        policy=policy(live),
        data=Markup(data),
        style=Markup(_assets(STYLES, "css")),
        scripts=[Markup(script) for script in _scripts()],
    ).encode()


def render(template: str, /, **values: Any) -> str:
    """A page, or a part of one, from templates/. Every value is escaped."""
    return _templates().get_template(f"{template}.html.j2").render(values)


def policy(live: bool) -> str:
    """The Content-Security-Policy: only our scripts run, and nothing external is fetched.

    The charts need inline styles.
    """
    digests = (hashlib.sha256(script.encode()).digest() for script in _scripts())
    allowed = " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
    return (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'" + "; connect-src 'self'" * live
    )


@cache
def _scripts() -> tuple[str, str]:
    """Our script, then Plotly, so that the page works while the large library loads."""
    return f'(() => {{\n"use strict";\n{_assets(SCRIPTS, "js")}}})();', plotly_script()


def plotly_script() -> str:
    """The source of plotly.min.js, from the installed package."""
    return (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")


def _assets(names: tuple[str, ...], suffix: str) -> str:
    folder = files(__package__) / "assets"
    return "\n".join((folder / f"{name}.{suffix}").read_text("utf-8") for name in names)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= formatting.FILTERS | {"grouped": "{:,}".format}
    environment.globals["OUTCOMES"] = formatting.OUTCOMES
    return environment

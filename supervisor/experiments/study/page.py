"""A study's report as one HTML file that needs no network."""

from typing import Any

from supervisor.experiments.study.summary import conclusion, tables
from supervisor.gateway.usage import Usage
from supervisor.reports.html.build import plotly_script, render
from supervisor.text import plural

Json = dict[str, Any]
COLOURS = [
    "#888888",
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#8c6d31",
    "#b04a86",
]


def page_of(name: str, report: Json) -> str:
    """Render a study's report as HTML."""
    return render(
        "study",
        name=name,
        model=report.get("model"),
        spent=f"{plural(report['trials'], 'trial')}, {Usage(**report['usage'])}",
        conclusion=conclusion(report),
        tables=tables(report),
        charts=_charts(report["arms"]) if report["arms"] else [],
        plotly=plotly_script(),
    )


def _charts(arms: dict[str, Json]) -> list[Json]:
    costs = {name: arm["per_solved"] for name, arm in arms.items() if arm["per_solved"]}
    priced = all(cost["dollars"] is not None for cost in costs.values())
    trained = any(cost["training_seconds"] for cost in costs.values())  # which tokens leave out
    unit = "dollars" if priced and costs else "seconds" if trained else "tokens"
    cost_points, curves, sizes = [], [], []
    for at, (name, arm) in enumerate(arms.items()):
        style = {"name": name, "marker": {"color": COLOURS[at % len(COLOURS)], "size": 9}}
        if name in costs:
            cost_points.append(
                style | _scores([costs[name][unit]], [arm["score"]]) | {"mode": "markers"}
            )
        after = [point["after"] for point in arm["curve"]]
        curves.append(style | _scores(after, [point["score"] for point in arm["curve"]]))
        if held := [p["memory"] for p in arm["curve"] if "used" in (p["memory"] or {})]:
            made = [memory["items"] + memory["retired"] for memory in held]
            sizes.append(style | {"x": made, "y": [memory["used"] for memory in held]})
    rate = "held-out pass rate, %"
    charts = [
        _chart("Accuracy against cost", cost_points, f"{unit} per solved task", rate),
        _chart("Accuracy along the stream", curves, "stream tasks", rate),
        _chart("Memory size against use", sizes, "items made", "items ever used"),
    ]
    return [chart for chart in charts if chart["data"]]


def _scores(x: list[float], scores: list[Json]) -> Json:
    bars = {
        "array": [100 * (score["high"] - score["mean"]) for score in scores],
        "arrayminus": [100 * (score["mean"] - score["low"]) for score in scores],
        "thickness": 1,
    }
    return {"x": x, "y": [100 * score["mean"] for score in scores], "error_y": bars}


def _chart(title: str, data: list[Json], x: str, y: str) -> Json:
    axes = {
        axis: {"title": {"text": text}, "rangemode": "tozero", "gridcolor": "#88888840"}
        for axis, text in (("xaxis", x), ("yaxis", y))
    }
    layout = axes | {"showlegend": True, "margin": {"t": 10, "l": 60, "r": 10, "b": 50}}
    layout |= dict.fromkeys(("paper_bgcolor", "plot_bgcolor"), "rgba(0, 0, 0, 0)")
    return {"title": title, "data": data, "layout": layout}

"""Promotion rules. Pure and seeded: no I/O and no clock. See docs/gate.md."""

from gates.binomial import PerTaskBinomial
from gates.climbing import Climb, climb
from gates.gate import Gate
from gates.hearing import Hearing
from gates.planning import Forecast, TaskNoise, caveats, forecast
from gates.records import (
    REVISION,
    Arm,
    GateLike,
    HearingLike,
    Mode,
    Outcome,
    Progress,
    Request,
    Result,
    TaskRow,
    Verdict,
)
from gates.settings import Settings
from gates.steps import Budget, Estimate

__all__ = [
    "REVISION",
    "Arm",
    "Budget",
    "Climb",
    "Estimate",
    "Forecast",
    "Gate",
    "GateLike",
    "Hearing",
    "HearingLike",
    "Mode",
    "Outcome",
    "PerTaskBinomial",
    "Progress",
    "Request",
    "Result",
    "Settings",
    "TaskNoise",
    "TaskRow",
    "Verdict",
    "caveats",
    "climb",
    "forecast",
]

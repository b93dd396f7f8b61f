"""Promotion rules. Pure and seeded: no I/O and no clock. See docs/gate.md."""

from gates.binomial import PerTaskBinomial
from gates.gate import Gate
from gates.hearing import Hearing
from gates.planning import Forecast, TaskNoise, caveats, forecast
from gates.records import (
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

# Raised whenever the same results would lead to other trials, as old hearings then differ.
REVISION = 1

__all__ = [
    "REVISION",
    "Arm",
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
    "forecast",
]

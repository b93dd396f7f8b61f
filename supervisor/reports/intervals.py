"""95% intervals for a sample of fixed size, with the task as the unit."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist, fmean
from typing import TypedDict

Z = NormalDist().inv_cdf(0.975)


class Estimate(TypedDict):
    mean: float
    low: float
    high: float


def score_interval(scores: Sequence[float]) -> Estimate:
    """Wilson's. For fractional scores it errs wide, as they vary less than passes and failures."""
    mean, n = fmean(scores), len(scores)
    centre = (mean + Z**2 / (2 * n)) / (1 + Z**2 / n)
    half = Z * sqrt(mean * (1 - mean) / n + Z**2 / (4 * n**2)) / (1 + Z**2 / n)
    return {"mean": mean, "low": max(0.0, centre - half), "high": min(1.0, centre + half)}


def gain_interval(before: Sequence[float], after: Sequence[float]) -> Estimate:
    """Paired, with one made-up win and one made-up loss, so that few tasks never look certain."""
    changes = [new - old for old, new in zip(before, after, strict=True)]
    padded = [*changes, 1.0, -1.0]
    mean, centre = fmean(changes), fmean(padded)
    half = Z * sqrt(fmean((change - centre) ** 2 for change in padded) / len(padded))
    return {"mean": mean, "low": max(-1.0, centre - half), "high": min(1.0, centre + half)}

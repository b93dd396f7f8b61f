"""The stopping rule. Pure: it looks once, at the last checkpoint."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist, fmean
from typing import Literal

from supervisor.reports.intervals import Estimate, Z

Finding = Literal["helps", "weak", "too_small"]
POWER = NormalDist().inv_cdf(0.8)


def clustered(values: Sequence[float], clusters: Sequence[int]) -> Estimate:
    """A 95% interval for a mean change, with a cluster of paraphrases as the unit. One made-up
    win and one made-up loss keep a few tasks from looking certain."""
    sums: dict[int, float] = defaultdict(float)
    for value, cluster in zip(values, clusters, strict=True):
        sums[cluster] += value
    sizes, count = Counter(clusters), len(values) + 2
    units = [*((total, sizes[cluster]) for cluster, total in sums.items()), (1.0, 1), (-1.0, 1)]
    centre = sum(values) / count
    half = Z * sqrt(sum((total - centre * size) ** 2 for total, size in units)) / count
    return {"mean": fmean(values), "low": max(-1.0, centre - half), "high": min(1.0, centre + half)}


def paired(before: Sequence[float], after: Sequence[float], clusters: Sequence[int]) -> Estimate:
    return clustered([new - old for old, new in zip(before, after, strict=True)], clusters)


def smallest_effect(gain: Estimate) -> float:
    """The least true gain whose interval would clear zero four times in five, at this noise."""
    return (gain["high"] - gain["low"]) / (2 * Z) * (Z + POWER)


def finding(over_bare: Estimate, over_notes: Estimate, min_gain: float) -> Finding:
    """Both comparisons must succeed, so testing two costs no extra error."""
    if over_bare["mean"] >= min_gain - 1e-9 and over_bare["low"] > 0 and over_notes["low"] > 0:
        return "helps"
    no_better_than_notes = over_notes["low"] <= 0 and over_notes["high"] < min_gain
    return "weak" if over_bare["high"] < min_gain or no_better_than_notes else "too_small"

"""Seeded strategies. FUZZ_EXAMPLES=5000 FUZZ_SEED=1 searches longer, and elsewhere."""

import os

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st

_quick = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 80)),
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def fuzz(test):
    return seed(int(os.environ.get("FUZZ_SEED", 0)))(_quick(test))


def json_with(*words):
    """Any JSON, in which these words are likely as keys and as values."""
    word = st.sampled_from(words)
    leaves = (
        word | word | st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
    )
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(word, inner, max_size=4),
        max_leaves=8,
    )


def text_with(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=25).map("".join)


@st.composite
def mutated(draw, whole, others):
    """A well-formed value with one part replaced, which reaches deeper than noise does."""
    if isinstance(whole, dict | list) and whole and draw(st.integers(0, 5)):
        key = draw(st.sampled_from(list(whole) if isinstance(whole, dict) else range(len(whole))))
        changed = whole.copy()
        changed[key] = draw(mutated(whole[key], others))
        return changed
    return draw(others)


@st.composite
def damaged(draw, data):
    """Bytes with a few stretches cut out or overwritten."""
    marks = st.sampled_from(
        [*(bytes([b]) for b in b'",;\t\n\r{}[]=\\\0'), b"9" * 5000, b"\xff\xfe"]
    )
    for _ in range(draw(st.integers(1, 3))):
        at, cut = draw(st.integers(0, len(data))), draw(st.integers(0, 6))
        data = data[:at] + draw(marks | st.binary(max_size=3)) + data[at + cut :]
    return data

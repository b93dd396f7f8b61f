"""Find the training examples most like a question, with BM25."""

from __future__ import annotations

import heapq
import math
import re
from collections import Counter

Example = tuple[str, str]  # the input and its answer
WORD = re.compile(r"\w+")
POOL = 10  # the neighbours that vote


def nearest(question: str, examples: list[Example], count: int, method: str) -> list[Example]:
    """Nearest first. `words` matches whole words; `stems` their beginnings and pairs of those;
    `vote` is `stems`, with the answer that most of the neighbours share put first."""
    if not count or not examples:
        return []
    scores = _scores(question, [text for text, _ in examples], method != "words")
    best = heapq.nlargest(max(count, POOL), range(len(examples)), key=scores.__getitem__)
    if method == "vote":
        votes: dict[str, float] = {}
        for rank, at in enumerate(best):
            votes[examples[at][1]] = votes.get(examples[at][1], 0.0) + scores[at] / (rank + 2)
        best.sort(key=lambda at: -votes[examples[at][1]])
    return [examples[at] for at in best[:count]]


def _terms(text: str, stems: bool) -> set[object]:
    words = WORD.findall(text.lower())
    if not stems:
        return set(words)
    cut = [word[:5] for word in words]
    return {*cut, *zip(cut, cut[1:])}  # noqa: B905, RUF007 (it must run on Python 3.9)


def _scores(question: str, texts: list[str], stems: bool) -> list[float]:
    wanted = _terms(question, stems)
    sizes, shared = [], []
    for text in texts:
        terms = _terms(text, stems)
        sizes.append(len(terms))
        shared.append(terms & wanted)
    counts = Counter(term for terms in shared for term in terms)
    weight = {t: math.log(1 + (len(texts) - n + 0.5) / (n + 0.5)) for t, n in counts.items()}
    if stems:  # a pair repeats what its two words already said
        weight = {t: w / 3 if isinstance(t, tuple) else w for t, w in weight.items()}
    average = sum(sizes) / len(sizes) or 1
    return [
        math.fsum(map(weight.__getitem__, terms)) / (1 + 1.5 * (0.25 + 0.75 * sizes[at] / average))
        for at, terms in enumerate(shared)
    ]

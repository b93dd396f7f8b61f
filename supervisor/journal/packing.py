"""Store what a trace repeats only once, since every call of a conversation resends all of it.

A packed trace has `shared`, a list of values. An exchange's `packed` gives, for each field that is
null in its request, a place in that list, or for a list the runs of places as [start, stop].
`copies` pairs the path of each long string that is null with the path of its first occurrence.
"""

import json
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

Json = dict[str, Any]
Path = list[str | int]
LEAST_SAVING = 32 << 10  # below it a trace stays plain, which is easier to read
LONG = 4096
FIELDS = ("messages", "input", "tools", "system", "instructions")


def dump_trace(trace: Json) -> str:
    """The text of a trace's file."""
    packed, saved = _share_requests(trace)
    copies: list[tuple[Path, Path, int]] = []
    packed = _without_copies(packed, [], {}, copies)
    if saved + sum(size for _, _, size in copies) < LEAST_SAVING:
        return json.dumps(trace, indent=1)
    return json.dumps(packed | {"copies": [copy[:2] for copy in copies]}, indent=1)


def load_trace(data: bytes) -> Json:
    """A trace, packed or not, with every request whole. Its requests may share objects."""
    trace = dict(json.loads(data))
    for path, first in trace.pop("copies", []):
        reduce(getitem, path[:-1], trace)[path[-1]] = reduce(getitem, first, trace)
    shared = trace.pop("shared", None)
    for exchange in trace["exchanges"] if shared is not None else ():
        for name, at in exchange.pop("packed").items():
            runs = isinstance(at, list)
            whole = [v for start, stop in at for v in shared[start:stop]] if runs else shared[at]
            exchange["request"][name] = whole
    return trace


def _share_requests(trace: Json) -> tuple[Json, int]:
    places: dict[str, int] = {}
    shared: list[Any] = []
    exchanges, saved = [], 0

    def place(value: Any) -> int:
        nonlocal saved
        if (key := json.dumps(value)) in places:
            saved += len(key)
        else:
            places[key] = len(shared)
            shared.append(value)
        return places[key]

    for exchange in trace["exchanges"]:
        given = {name: value for name, value in exchange["request"].items() if name in FIELDS}
        packed = {
            name: _runs(map(place, value)) if isinstance(value, list) else place(value)
            for name, value in given.items()
        }
        request = exchange["request"] | dict.fromkeys(packed)
        exchanges.append(exchange | {"request": request, "packed": packed})
    return trace | {"exchanges": exchanges, "shared": shared}, saved


def _runs(places: Iterator[int]) -> list[list[int]]:
    runs: list[list[int]] = []
    for at in places:
        if runs and runs[-1][1] == at:
            runs[-1][1] += 1
        else:
            runs.append([at, at + 1])
    return runs


def _without_copies(
    value: Any, path: Path, firsts: dict[str, Path], copies: list[tuple[Path, Path, int]]
) -> Any:
    if isinstance(value, str) and len(value) >= LONG:
        if (first := firsts.setdefault(value, path)) is not path:
            copies.append((path, first, len(value)))
            return None
    elif isinstance(value, dict) and len(path) < 12:
        return {k: _without_copies(v, [*path, k], firsts, copies) for k, v in value.items()}
    elif isinstance(value, list) and len(path) < 12:
        return [_without_copies(v, [*path, at], firsts, copies) for at, v in enumerate(value)]
    return value

"""Answer one question with one SQL query, as knobs.json says."""

from __future__ import annotations

import json
import os
import re
import sqlite3
import sys
import time
from pathlib import Path
from typing import Any

from client import HERE, Turn, ask, knobs, training_rows
from retrieval import nearest

KNOBS = knobs()
QUERY = re.compile(
    r"\b(?:SELECT|WITH\s+(?:RECURSIVE\s+)?\w+\s*(?:AS\b|\()).*?(?=;|```|\Z)", re.I | re.S
)
TRY_SECONDS = 5


def open_database() -> sqlite3.Connection:
    address = Path(os.environ["SUPERVISOR_DATABASE"]).as_uri()
    db = sqlite3.connect(f"{address}?mode=ro&immutable=1", uri=True)
    db.text_factory = lambda data: data.decode(errors="ignore")
    return db


def schema(db: sqlite3.Connection) -> str:
    parts = []
    tables = "SELECT name, sql FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    for name, create in db.execute(tables).fetchall():
        quoted = name.replace('"', '""')
        rows = db.execute(f'SELECT * FROM "{quoted}" LIMIT 1')
        columns = ", ".join(column[0] for column in rows.description)
        parts.append(
            " ".join(create.split()) if KNOBS["schema"] == "create" else f"{name}({columns})"
        )
        if KNOBS["sample_row"]:
            parts += [f"-- such as {row!r:.200}" for row in rows]
    return "\n".join(parts)


def solved_examples(task: dict[str, Any]) -> list[Turn]:
    """From the same database, the most alike last."""
    rows = [row for row in training_rows() if row["db_id"] == task["db_id"]]
    pairs = [(row["input"], " ".join(row["expected"].split())) for row in rows]
    shown = nearest(task["input"], pairs, KNOBS["examples"], "stems")[::-1]
    return [turn for asked, query in shown for turn in (("user", asked), ("assistant", query))]


def query_in(reply: str) -> str:
    found = QUERY.search(reply.partition("```")[2] or reply)
    return found[0].strip() if found else reply


def error_of(db: sqlite3.Connection, query: str) -> str | None:
    deadline = time.process_time() + TRY_SECONDS
    db.set_progress_handler(lambda: time.process_time() > deadline, 10_000)
    try:
        db.execute(query).fetchone()
    except (sqlite3.Error, sqlite3.Warning, ValueError) as error:
        return str(error)
    return None


def main() -> None:
    task, db = json.load(sys.stdin), open_database()
    instruction = (HERE / "prompts/plain.md").read_text(encoding="utf-8").strip()
    hint = f"\nHint: {task['evidence']}" if task.get("evidence") else ""
    turns = [("system", f"{instruction}\n\n{schema(db)}"), *solved_examples(task)]
    turns.append(("user", task["input"] + hint))
    query = query_in(ask(turns, max_tokens=200))
    for _ in range(KNOBS["repairs"]):
        if error := error_of(db, query):
            turns += [("assistant", query), ("user", f"That fails: {error}. Correct the query.")]
            query = query_in(ask(turns, max_tokens=200))
    print(query)


if __name__ == "__main__":
    main()

"""Change a workspace's record behind the supervisor's back."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing, contextmanager

from supervisor.journal.store import _link
from tests.support import Toy


def copy_of(toy, root):
    copy = Toy(root)
    shutil.copytree(toy.root, root, dirs_exist_ok=True)
    copy.config = {name: dict(table) for name, table in toy.config.items()}
    return copy


@contextmanager
def unlocked_journal(toy):
    with closing(sqlite3.connect(toy.root / ".supervisor/journal.sqlite")) as db, db:
        db.executescript("DROP TRIGGER IF EXISTS no_update; DROP TRIGGER IF EXISTS no_delete")
        yield db


def rewrite(toy, kind, where, change, rechain=False):
    """Applies `change` to the body of the first entry of a kind that has the fields in `where`."""
    with unlocked_journal(toy) as db:
        rows = db.execute("SELECT seq, body FROM journal WHERE kind = ?", (kind,)).fetchall()
        bodies = ((seq, json.loads(body)) for seq, body in rows)
        seq, body = next(row for row in bodies if where.items() <= row[1].items())
        change(body)
        db.execute("UPDATE journal SET body = ? WHERE seq = ?", (json.dumps(body), seq))
        link = ""
        for seq, *row in db.execute("SELECT seq, at, kind, body FROM journal").fetchall() * rechain:
            link = _link(link, *row)
            db.execute("UPDATE journal SET hash = ? WHERE seq = ?", (link, seq))


def forge_score(toy, where, score):
    """As thorough as a forger can be: the trace, its hash and the whole chain."""

    def change(trial):
        path = toy.root / ".supervisor/traces" / trial["trace"]
        path.write_text(json.dumps(json.loads(path.read_text()) | {"score": score}))
        trial.update(score=score, trace_sha256=hashlib.sha256(path.read_bytes()).hexdigest())

    rewrite(toy, "Trial", where, change, rechain=True)

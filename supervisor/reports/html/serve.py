"""Serve the live report on loopback. It only reads, and takes no lock."""

import asyncio
import os
import secrets
import socket
import time
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web

from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput, SupervisorError
from supervisor.reports.html.build import Snapshot, document, policy, snapshot
from supervisor.reports.html.content import gather
from supervisor.reports.html.findings import RunAudit

HOST = "127.0.0.1"
NAMES = (HOST, "localhost", "[::1]")
REST = 5  # times as long as the last build took, so that watching a run does not slow it

Stamp = list[tuple[int, int]]


def _stamp(workspace: Workspace) -> Stamp:
    """Changes with learning.md, and with every record, which SQLite writes to its log first."""
    stamp, journal = [], workspace.journal
    for path in (journal, journal.with_name(f"{journal.name}-wal"), workspace.learning):
        with suppress(FileNotFoundError):
            status = path.stat()
            stamp.append((status.st_mtime_ns, status.st_size))
    return stamp


class Follower:
    """Serves the report, and rebuilds it when the journal changes."""

    def __init__(self, workspace: Workspace, run_audit: RunAudit | None = None) -> None:
        self._workspace, self._run_audit = workspace, run_audit
        self._turn = asyncio.Lock()
        self._build()

    async def latest(self) -> Snapshot:
        async with self._turn:
            await asyncio.to_thread(self._refresh)
            return self._snapshot

    def _refresh(self) -> None:
        rested = time.monotonic() >= self._next
        if rested and _stamp(self._workspace) != self._seen:
            self._workspace = Workspace.find(self._workspace.root)  # its settings may have changed
            self._build()

    def _build(self) -> None:
        began, stamp = time.thread_time(), _stamp(self._workspace)
        self._snapshot: Snapshot = snapshot(gather(self._workspace, self._run_audit))
        self._seen: Stamp = stamp
        self._next: float = time.monotonic() + REST * (time.thread_time() - began)

    async def answer(self, request: web.Request) -> web.Response:
        # A site that points its own name at loopback must not read the page. Any port may be
        # named, as it differs at the far end of a tunnel.
        host = request.headers.get("Host", "").lower()
        name, _, port = host.rpartition(":")
        if host not in NAMES and not (name in NAMES and port.isdigit()):
            raise web.HTTPForbidden(text=f"Open this page as {HOST} or localhost.")
        try:
            shot = await self.latest()
        except SupervisorError:
            raise web.HTTPServiceUnavailable(
                text="The workspace cannot be read. `supervisor status` says why."
            ) from None
        headers = {
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
            "Content-Security-Policy": f"{policy(live=True)}; frame-ancestors 'none'",
        }
        if not request.path.endswith("/update"):
            body, kind = document(shot, live=True), "text/html"
        elif request.query.get("head") == shot.data["head"]:
            body, kind = b"null", "application/json"
        else:
            body, kind = shot.json(), "application/json"
        return web.Response(body=body, content_type=kind, charset="utf-8", headers=headers)


def serve(
    workspace: Workspace, port: int, ready: Callable[[str], None], run_audit: RunAudit | None = None
) -> None:
    """Serve the report until interrupted. `ready` is called with its URL."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        why = os.strerror(error.errno or 0)
        raise BadInput(f"Cannot listen on port {port}: {why}. Choose another --port.") from None
    # An improver with the network could reach loopback, and the page shows validation tasks.
    path = f"/{secrets.token_urlsafe(16)}/" if workspace.config.improver.network else "/"
    with listener:
        follower, app = Follower(workspace, run_audit), web.Application()
        app.add_routes([web.get(path + name, follower.answer) for name in ("", "update")])
        url = f"http://{HOST}:{listener.getsockname()[1]}{path}"
        web.run_app(app, sock=listener, access_log=None, print=lambda _: ready(url))

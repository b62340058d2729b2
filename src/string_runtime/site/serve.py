"""Serves a folder: HTML for browsers, and Markdown for whoever asks for that.

A request is only ever a key into the table of what the site publishes, never a path on disk.
"""

import hashlib
import mimetypes
import os
import re
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from starlette.concurrency import run_in_threadpool
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from string_runtime.errors import LoadError, NotFound, StringError
from string_runtime.formats.source import MARKDOWN
from string_runtime.formats.table import is_page
from string_runtime.site.folder import Folder
from string_runtime.site.pages import NO_PAGE, Output, error_html, html_path, outputs, twin
from string_runtime.site.site import MISSING, KnownSummaries, Site, relative

_HEADERS = {"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff"}
_QUALITY = re.compile(r";\s*q\s*=\s*(\d(?:\.\d*)?|\.\d+)")
# A snapshot of the folder is kept for this many times as long as it took to make.
_SNAPSHOT_LASTS = 20

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


@dataclass(frozen=True, slots=True)
class _Snapshot:
    site: Site
    outputs: dict[str, Output]
    expires: float


class SiteApp:
    """Serves the folder as it is now. Mount it beside a back end's routes, at any path."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Folder(Path(folder))
        self._snapshots: dict[bool, _Snapshot] = {}
        self._known: KnownSummaries = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            response = await run_in_threadpool(self._answer, Request(scope))
            response.headers.update(_HEADERS)
            await response(scope, receive, send)

    def _answer(self, request: Request) -> Response:
        if request.method not in ("GET", "HEAD"):
            message = "This server has only pages. An action needs a back end of its own.\n"
            return PlainTextResponse(message, 405, {"Allow": "GET, HEAD"})
        prefix = request.scope.get("root_path", "")
        path = request.scope["path"].removeprefix(prefix).removeprefix("/")
        snapshot = self._snapshot(path, mounted=bool(prefix))
        markdown = prefers_markdown(request.headers.get("accept", ""))
        try:
            page = snapshot.site.pages.get(path) or snapshot.site.pages.get(f"{path}/")
            if not page:
                return _published(request, snapshot, path)
            route = snapshot.site.routes[page]
            if markdown:
                text = twin(snapshot.site, page, path, portable=bool(prefix))
                response = _content(request, text, MARKDOWN)
            elif path != route:
                response = _redirect(request, path, route)
            else:
                response = _published(request, snapshot, html_path(route))
            alternate = f'<{relative(path, page)}>; rel="alternate"; type="{MARKDOWN}"'
            response.headers["Link"] = alternate
        except StringError as error:
            response = _failure(request, snapshot, path, error)
        response.headers["Vary"] = "Accept"
        return response

    def _snapshot(self, path: str, *, mounted: bool) -> _Snapshot:
        """The last one while it is fresh and has `path`; otherwise the folder is read again."""
        started, last = time.monotonic(), self._snapshots.get(mounted)
        known = last and (path in last.outputs or last.site.page_at(path.rstrip("/")))
        if last and known and started < last.expires:
            return last
        site = Site(self._folder, self._known)
        expires = started + (time.monotonic() - started) * _SNAPSHOT_LASTS
        self._snapshots[mounted] = _Snapshot(site, outputs(site, portable=mounted), expires)
        return self._snapshots[mounted]


def prefers_markdown(accept: str) -> bool:
    """Markdown must be named, and wanted at least as much as HTML."""
    qualities = {}
    for item in accept.lower().split(","):
        quality = _QUALITY.search(item)
        qualities[item.partition(";")[0].strip()] = float(quality[1]) if quality else 1.0
    html = qualities.get("text/html", qualities.get("text/*", qualities.get("*/*", 0)))
    markdown = qualities.get(MARKDOWN, 0)
    return markdown > 0 and markdown >= html


def _published(request: Request, snapshot: _Snapshot, path: str) -> Response:
    index = html_path(f"{path.rstrip('/')}/" if path else "")
    if path not in snapshot.outputs and index in snapshot.outputs:
        if not path.endswith("/"):
            return _redirect(request, path, f"{path}/")
        path = index
    if path not in snapshot.outputs:
        raise NotFound(NO_PAGE)
    content = snapshot.outputs[path]()
    media = MARKDOWN if is_page(path) else mimetypes.guess_type(f"/{path}")[0]
    if isinstance(content, Path):
        return FileResponse(content, media_type=media or "application/octet-stream")
    return _content(request, content, media)


def _content(request: Request, content: bytes, media: str | None) -> Response:
    tag = f'"{hashlib.sha256(content).hexdigest()[:24]}"'
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers={"ETag": tag})
    return Response(content, headers={"ETag": tag}, media_type=media)


def _redirect(request: Request, path: str, route: str) -> Response:
    query = request.scope["query_string"].decode("latin-1")
    address = relative(path, route)
    return RedirectResponse(f"{address}?{query}" if query else address)


def _failure(request: Request, snapshot: _Snapshot, path: str, error: StringError) -> Response:
    status, title = (404, "Not found") if isinstance(error, NotFound) else (500, "Faulty page")
    accept = request.headers.get("accept", "")
    if "text/html" in accept and not prefers_markdown(accept):
        site = snapshot.site
        page = error_html(site, path, title, error.message)
        if status == 404 and (MISSING in site.pages or MISSING in site.files):
            with suppress(StringError):
                own = snapshot.outputs[MISSING]()
                page = own.read_bytes() if isinstance(own, Path) else own
        return Response(page, status, media_type="text/html")
    return PlainTextResponse(f"{error.message}\n", status)


def listen(app: ASGIApp, host: str, port: int) -> None:
    """Run an application until interrupted. Prints the address once it accepts connections."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise LoadError(f"Cannot listen on {host}:{port}: {cause}. Try --port 0.") from error
    if host in _LOOPBACK:
        # Keeps out a web page whose own name was made to resolve to this machine.
        app = TrustedHostMiddleware(app, ["127.0.0.1", "localhost", "*.localhost", "[::1]"])
    with listener:
        name = f"[{host}]" if ":" in host else host
        print(f"Serving http://{name}:{listener.getsockname()[1]}/", flush=True)
        config = uvicorn.Config(app, lifespan="off", ws="none", log_level="warning")
        uvicorn.Server(config).run([listener])

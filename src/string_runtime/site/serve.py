"""A folder as an ASGI application: HTML for browsers, and Markdown for whoever asks for that.

A request is only ever a key into the table of what the site publishes, never a path on disk.
"""

import hashlib
import mimetypes
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from string_runtime.documents.files import is_page
from string_runtime.errors import NotFound, StringError
from string_runtime.formats.source import MARKDOWN
from string_runtime.site.addresses import relative
from string_runtime.site.folder import Folder
from string_runtime.site.pages import Output, error_html, html_path, outputs
from string_runtime.site.site import Known, Site
from string_runtime.site.twin import twin

_HEADERS = {"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff"}
_QUALITY = re.compile(r";\s*q\s*=\s*(\d(?:\.\d*)?|\.\d+)")
# A look at the folder is kept for this many times as long as it took.
_LOOK_LASTS = 20


@dataclass(frozen=True, slots=True)
class _Look:
    site: Site
    outputs: dict[str, Output]
    expires: float


class SiteApp:
    """Serves the folder as it is now. Mount it beside a back end's routes, at any path."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Folder(Path(folder))
        self._looks: dict[bool, _Look] = {}
        self._known: Known = {}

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
        look = self._look(path, mounted=bool(prefix))
        markdown = prefers_markdown(request.headers.get("accept", ""))
        try:
            page = look.site.pages.get(path) or look.site.pages.get(f"{path}/")
            if not page:
                return _published(request, look, path)
            route = look.site.routes[page]
            if markdown:
                text = twin(look.site, page, path, portable=bool(prefix))
                response = _content(request, text, MARKDOWN)
            elif path != route:
                response = _redirect(request, path, route)
            else:
                response = _published(request, look, html_path(route))
            alternate = f'<{relative(path, page)}>; rel="alternate"; type="{MARKDOWN}"'
            response.headers["Link"] = alternate
        except StringError as error:
            response = _failure(request, look.site, path, error)
        response.headers["Vary"] = "Accept"
        return response

    def _look(self, path: str, *, mounted: bool) -> _Look:
        started, look = time.monotonic(), self._looks.get(mounted)
        known = look and (path in look.outputs or look.site.page_at(path.rstrip("/")))
        if look and known and started < look.expires:
            return look
        site = Site(self._folder, self._known)
        expires = started + (time.monotonic() - started) * _LOOK_LASTS
        look = self._looks[mounted] = _Look(site, outputs(site, portable=mounted), expires)
        return look


def prefers_markdown(accept: str) -> bool:
    """Markdown must be named, and wanted at least as much as HTML."""
    qualities = {}
    for item in accept.lower().split(","):
        quality = _QUALITY.search(item)
        qualities[item.partition(";")[0].strip()] = float(quality[1]) if quality else 1.0
    html = qualities.get("text/html", qualities.get("text/*", qualities.get("*/*", 0)))
    return 0 < qualities.get(MARKDOWN, 0) >= html


def _published(request: Request, look: _Look, path: str) -> Response:
    index = html_path(path and f"{path.rstrip('/')}/")
    if path not in look.outputs and index in look.outputs:
        if not path.endswith("/"):
            return _redirect(request, path, f"{path}/")
        path = index
    if path not in look.outputs:
        raise NotFound("There is no page at this address.")
    content = look.outputs[path]()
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
    return RedirectResponse(relative(path, route) + f"?{query}" * bool(query))


def _failure(request: Request, site: Site, path: str, error: StringError) -> Response:
    status, title = (404, "Not found") if isinstance(error, NotFound) else (500, "Faulty page")
    accept = request.headers.get("accept", "")
    if "text/html" in accept and not prefers_markdown(accept):
        return Response(
            error_html(site, path, title, error.message), status, media_type="text/html"
        )
    return PlainTextResponse(f"{error.message}\n", status)

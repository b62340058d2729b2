"""The news site's back end: search, and readers' comments in SQLite. The pages are in `site/`.

Run it with `python examples/news/server.py [--port 8000] [--database FILE]`.
"""

import argparse
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

from string_runtime.sfmd.frontmatter import read_frontmatter
from string_runtime.site.serve import SiteApp, listen

SITE = Path(__file__).with_name("site")
# Outside the site's folder, all of which is public.
DATABASE = Path(__file__).with_name("comments.db")
LONGEST = {"name": 40, "text": 1000}
LARGEST_REQUEST = 16_000
# Control characters but for tabs and newlines, and halves of surrogate pairs.
NOT_TEXT = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
SCHEMA = """
CREATE TABLE comments (
    id INTEGER PRIMARY KEY, story TEXT, name TEXT, text TEXT,
    time TEXT DEFAULT (strftime('%Y-%m-%d %H:%M UTC'))
);
CREATE VIRTUAL TABLE stories USING fts5(id UNINDEXED, title, summary, body, tokenize = porter);
""".replace("TABLE", "TABLE IF NOT EXISTS")


def open_database(path: str) -> sqlite3.Connection:
    database = sqlite3.connect(path, isolation_level=None)
    database.row_factory = sqlite3.Row
    database.executescript(f"{SCHEMA} DELETE FROM stories;")
    for page in SITE.glob("stories/*.md"):
        source = page.read_bytes()
        front, start, _ = read_frontmatter(source)
        body = source[start:].decode().partition("## Comments")[0]
        row = (page.stem, front.title, front.description, body)
        database.execute("INSERT INTO stories VALUES (?, ?, ?, ?)", row)
    return database


def select(request: Request, sql: str, *values: object) -> list[dict[str, object]]:
    return [dict(row) for row in request.app.state.database.execute(sql, values)]


def story_of(request: Request) -> str:
    story = request.path_params["story"]
    if not select(request, "SELECT id FROM stories WHERE id = ?", story):
        raise HTTPException(404, "There is no such story.")
    return story


async def search(request: Request) -> JSONResponse:
    words = request.query_params.get("words", "").replace('"', " ").replace("\0", " ").split()
    query = " OR ".join(f'"{word}"' for word in words[:20]) or '""'
    sql = "SELECT id, title, summary FROM stories WHERE stories MATCH ? ORDER BY rank"
    stories = select(request, sql, query)
    return JSONResponse({"count": len(stories), "stories": stories})


async def comments(request: Request) -> JSONResponse:
    sql = "SELECT name, text, time FROM comments WHERE story = ? ORDER BY id DESC"
    found = select(request, sql, story_of(request))
    return JSONResponse({"count": len(found), "comments": found})


async def add_comment(request: Request) -> JSONResponse:
    story, fields = story_of(request), await read_object(request)
    name = " ".join(read_text(fields, "name").split())
    text = read_text(fields, "text")
    sql = "INSERT INTO comments (story, name, text) VALUES (?, ?, ?) RETURNING id, name"
    return JSONResponse(select(request, sql, story, name, text)[0], 201)


def read_text(fields: dict[str, object], key: str) -> str:
    """Any script is welcome, with the joiners that emoji and Persian need. Lines are kept."""
    value = "\n".join(str(fields.get(key) or "").splitlines()).strip()
    visible = any(character.isprintable() and not character.isspace() for character in value)
    if not visible or len(value) > LONGEST[key] or NOT_TEXT.search(value):
        raise HTTPException(422, f"The {key} must be 1 to {LONGEST[key]} printable characters.")
    return value


async def read_object(request: Request) -> dict[str, object]:
    # No other site's page can send this type without our leave, so none can comment for a reader.
    if not request.headers.get("content-type", "").startswith("application/json"):
        raise HTTPException(415, "Send JSON.")
    if not 0 < int(request.headers.get("content-length", 0)) <= LARGEST_REQUEST:
        raise HTTPException(413, f"Send 1 to {LARGEST_REQUEST} bytes, with a Content-Length.")
    try:
        return dict(await request.json())
    except (ValueError, TypeError, RecursionError):
        raise HTTPException(400, "Send a JSON object.") from None


def create_app(database: sqlite3.Connection) -> Starlette:
    app = Starlette(
        routes=[
            Route("/api/search", search),
            Route("/api/stories/{story}/comments", comments),
            Route("/api/stories/{story}/comments", add_comment, methods=["POST"]),
            Mount("/", SiteApp(SITE)),
        ]
    )
    app.state.database = database
    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Serve the example news site.")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--database", default=str(DATABASE), help="where comments are kept")
    options = parser.parse_args()
    with closing(open_database(options.database)) as database:
        listen(create_app(database), "127.0.0.1", options.port)

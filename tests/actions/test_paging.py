import json
import random
import re
from urllib.parse import parse_qsl, urlsplit

import pytest

KEY = "key-9f8e7d6c5b4a39281706"
STYLES = {
    "link": "",
    "next_url": "",
    "odata": "",
    "token": "pageToken: string",
    "cursor": "cursor: string",
    "page": "page: integer",
    "page_with_total": "page: integer",
    "offset": "offset: integer",
    "posted_offset": "offset: integer",
    "last_id": "starting_after: string",
}


class Listing:
    """A server's list of `count` rows, in one style, counted from `first`."""

    def __init__(self, url, style, count, size, first=0, ignores=False, ends_in_404=False):
        self.url, self.style, self.size, self.first = url, style, size, first
        self.ignores, self.ends_in_404 = ignores, ends_in_404
        self.rows = [{"id": f"row-{number}"} for number in range(count)]

    def __call__(self, request):
        asked = dict(parse_qsl(urlsplit(request.path).query)) | json.loads(request.body or "{}")
        start = 0 if self.ignores else self._start(asked)
        end = start + self.size
        rows, more = self.rows[start:end], end < len(self.rows)
        following = f"{self.url}/rows?at={end}" if more else None
        if self.ends_in_404 and start and not rows:
            return 404, {}, {"detail": "No such page."}
        match self.style:
            case "link":
                link = {"Link": f'<{following}>; rel="next"'} if more else {}
                return 200, {**link, "X-Total-Count": len(self.rows)}, rows
            case "next_url":
                return {"count": len(self.rows), "next": following, "results": rows}
            case "odata":
                return {"value": rows} | ({"@odata.nextLink": following} if more else {})
            case "token":
                return {"files": rows} | ({"nextPageToken": f"t{end}"} if more else {})
            case "cursor":
                return {"members": rows, "meta": {"next_cursor": f"t{end}" if more else ""}}
            case "page_with_total":
                return {"data": {"items": rows, "total": len(self.rows)}}
            case "last_id":
                return {"object": "list", "data": rows, "has_more": more}
        return rows

    def _start(self, asked):
        if "page" in asked:
            return max(0, int(asked["page"]) - self.first) * self.size
        if "offset" in asked:
            return max(0, int(asked["offset"]) - self.first)
        if "starting_after" in asked:
            return int(asked["starting_after"].removeprefix("row-")) + 1
        token = asked.get("at") or asked.get("pageToken") or asked.get("cursor") or "0"
        return int(token.removeprefix("t"))


@pytest.fixture
async def lists(agent, server):
    fences = []
    for style, parameter in STYLES.items():
        call = "POST URL/rows/filter" if style == "posted_offset" else "GET URL/rows"
        fences.append(f"```act.{style}\n{call}\n  limit: integer (max:100)\n  {parameter}\n```\n")
    await agent.install("lists", "\n".join(fences).replace("URL", server.url))
    return agent


async def walk(agent, command):
    """The rows that the hints lead to, and the last reply."""
    rows = []
    for _ in range(60):
        reply = await agent(command)
        if not reply.ok:
            return rows, reply
        rows += re.findall(r"row-\d+", reply.content)
        hint = re.search(r"^next: .*?(/more @out-\d+)", reply.content, re.MULTILINE)
        if not hint:
            return rows, reply
        command = hint[1]
    pytest.fail("The pages never ended.")


@pytest.mark.parametrize("style", STYLES)
async def test_every_row_comes_once_or_there_is_an_error(lists, server, style):
    chance = random.Random(style)
    for _ in range(12):
        listing = Listing(
            server.url,
            style,
            count=chance.randrange(20),
            size=chance.randrange(1, 8),
            first=chance.randrange(2),
            ignores=chance.random() < 0.2,
            ends_in_404=chance.random() < 0.3,
        )
        server.route("*", listing)
        rows, last = await walk(lists, f"/tool:lists.{style}")
        expected = [row["id"] for row in listing.rows]
        if listing.ignores and not last.ok:
            assert "may be incomplete" in last.content
            assert rows == expected[: listing.size]
        else:
            assert (rows, last.code) == (expected, None), vars(listing)


async def test_the_notice_survives_filters_and_more_a_restart(lists, server):
    server.route("*", Listing(server.url, "link", 5, 2))
    first = await lists.ok("/tool:lists.link | jq length")
    assert first.startswith("2 rows of 5; 3 remain: /more @out-1\n---\n2\n")
    await lists.restart()
    assert "2 rows of 5; 1 remain" in await lists.ok("/more > second.json")
    assert json.loads((lists.workspace / "second.json").read_bytes())[0] == {"id": "row-2"}
    assert "The last page." in await lists.ok("/more")
    assert (await lists("/more")).code == "NOT_FOUND"
    assert "row-2" in await lists.ok("/more @out-1")


@pytest.mark.parametrize("style", ["link", "next_url", "odata", "cursor", "last_id"])
@pytest.mark.parametrize("command", ["/open URL/rows", "/tool:lists GET /other"])
async def test_a_list_that_nothing_describes(lists, server, style, command):
    server.route("*", Listing(server.url, style, 7, 3))
    rows, last = await walk(lists, command.replace("URL", server.url))
    assert (rows, last.code) == ([f"row-{number}" for number in range(7)], None)


async def test_the_rest_of_a_long_page_comes_before_the_next(lists, server):
    server.route("*", Listing(server.url, "link", 700, 300))
    await lists.ok("/set {_view_chars} = 1000")
    rows, last = await walk(lists, "/tool:lists.link")
    assert (rows, last.code) == ([f"row-{number}" for number in range(700)], None)


async def test_credentials_stay_on_the_origin_and_out_of_the_database(
    call, agent, server, other_server
):
    run = await call("GET URL/a\n  auth: query key $KEY and bearer $KEY")
    await agent.ok(f'/set $KEY = "{KEY}"', "app:demo")
    server.route("/a", {"items": [1], "next": f"{server.url}/b?key={KEY}&p=2"})
    server.route("/b", {"items": [2], "next": f"{other_server.url}/c?key={KEY}"})
    other_server.route("/c", {"items": [3], "next": None})
    await run()
    await agent.ok("/more", "app:demo")
    assert server.requests[-1].path == f"/b?p=2&key={KEY}"
    assert server.requests[-1].headers["Authorization"] == f"Bearer {KEY}"
    assert "The last page." in await agent.ok("/more", "app:demo")
    sent = other_server.requests[0]
    assert KEY not in sent.path + str(sent.headers)
    cursors = agent.runtime.services.database.execute("SELECT rest FROM cursors").fetchall()
    assert cursors
    assert KEY not in str(cursors)


async def test_a_stated_style(call, agent, server):
    run = await call(
        "POST URL/x\n  paging: cursor resume, next at.mark, rows b, total n\n  resume: string"
    )
    server.route("/x", {"a": [1, 2, 3], "b": [{"x": 1}], "at": {"mark": "m1"}, "n": 9})
    assert "1 row of 9; 8 remain" in (await run()).content
    await agent("/more", "app:demo")
    assert json.loads(server.requests[-1].body) == {"resume": "m1"}


async def test_what_is_no_page_is_left_alone(call, server):
    run = await call("GET URL/x")
    for body in ({"id": 1, "total": 25, "lines": [1, 2]}, {"total": 25, "lines": [1]}, [1, 2]):
        server.route("/x", body)
        assert "remain" not in (await run()).content


async def test_a_write_is_not_sent_again_for_more_rows(call, agent, server):
    run = await call("POST URL/jobs/claim\n  limit: integer\n  offset: integer")
    server.route("/jobs/claim", [{"id": 1}])
    assert "more may remain" in (await run()).content
    assert (await agent("/more", "app:demo")).code == "NOT_FOUND"
    assert len(server.requests) == 1


async def test_headers_are_shown_and_templates_read_them(call, server):
    run = await call("POST URL/x", "```act.a.response\nLeft: {Response.headers.X-Left}\n```\n")
    server.route("/x", "", 201, headers={"Location": "/x/7", "x-left": "9"})
    assert (await run()).content.startswith(f"Location: {server.url}/x/7\n---\nLeft: 9")


@pytest.mark.parametrize("style", STYLES)
async def test_a_script_gets_all_rows_though_the_server_caps_the_size(lists, server, style):
    server.route("*", Listing(server.url, style, 23, 7, first=1))
    reply = await lists.ok(f"/py len({{row['id'] for row in lists.{style}()}})")
    assert reply.startswith("23\n")
    if STYLES[style]:
        assert re.search(
            rb"limit\W+100", server.requests[0].path.encode() + server.requests[0].body
        )


async def test_a_next_page_may_be_a_file_at_the_top_of_the_server(agent, server):
    server.route("/items-2.json", {"items": [{"id": 3}], "next": None})
    first = server.route("/items.json", {"items": [{"id": 1}, {"id": 2}], "next": "/items-2.json"})
    await agent.install("files", f"```act.items\nGET {first}\n```")
    assert (await agent.ok("/py [row['id'] for row in files.items()]")).startswith("[1,2,3]")

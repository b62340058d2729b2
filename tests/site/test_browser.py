"""Real Chromium, against the example site and against a static build."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

playwright = pytest.importorskip("playwright.async_api", reason="Playwright is not installed")
expect = playwright.expect
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")
QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"
NEWS = Path(__file__).parents[2] / "examples/news/server.py"
ODD = 'a "b" & <i>c</i>/é {n}'


@pytest.fixture
async def tab():
    async with playwright.async_playwright() as driver:
        browser = await driver.chromium.launch(executable_path=CHROMIUM, args=QUIET.split())
        tab, errors = await browser.new_page(), []
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
        await browser.close()
    assert not errors


@pytest.fixture
def news(tmp_path):
    command = [sys.executable, NEWS, "--port", "0", "--database", tmp_path / "comments.db"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        yield process.stdout.readline().decode().split()[1]
        process.terminate()


async def submit(tab, id, **fields):
    """Fills a form in and sends it, and gives what it then shows."""
    for name, value in fields.items():
        control = tab.locator(f"#act-{id} [name={name}]")
        if isinstance(value, Path):
            await control.set_input_files(value)
        else:
            await (control.check() if value is True else control.fill(str(value)))
    await tab.click(f"#act-{id} button")
    await tab.wait_for_selector(f"#act-{id} .result:not([aria-busy]) > *")
    return tab.locator(f"#act-{id} .result")


async def test_people_and_agents_share_the_news_site(tab, news, agent):
    await tab.goto(news)
    await tab.click("text=A Tuesday in 2038")
    await expect(await submit(tab, "comment", text=ODD)).to_have_text("Comment 1 is posted.")
    await expect(tab.locator("#act-comments li")).to_contain_text(ODD)

    await agent.ok(f"/open {news}")
    assert ODD in await agent.ok("/open @overflow")
    assert "Comment 2 is posted." in await agent.ok("/act.comment 'By /act.' --name 'An agent'")
    await tab.reload()
    await expect(tab.locator("#act-comments li strong")).to_have_text(["An agent", "A reader"])
    await expect(await submit(tab, "comment", text=" ")).to_contain_text("must be 1 to 1000")

    await tab.click("header >> text=Search")
    await (await submit(tab, "search", words="metrologists")).locator("a").click()
    await expect(tab).to_have_url(f"{news}stories/leap-second/")
    await agent.ok(f"/open {news}search/")
    assert "Stories found: 1" in await agent.ok("/act.search metrologists")

    background = "getComputedStyle(document.body).backgroundColor"
    light = await tab.evaluate(background)
    await tab.emulate_media(color_scheme="dark")
    assert await tab.evaluate(background) != light
    await tab.click(".theme")
    await tab.set_viewport_size({"width": 360, "height": 700})
    await tab.goto(f"{news}stories/year-2038/")
    assert await tab.evaluate(background) == light
    assert await tab.evaluate("document.documentElement.scrollWidth") == 360


CALLS = {
    "query": "GET /api/{q}?fixed=1&n={n}&gone={absent}",
    "fields": 'POST /api/x -H "X-N: n={n}" -H "X-Gone: {absent}"',
    "template": 'PUT /api/x -d \'{"a":"Hi {q}","b":[{n},{absent},{ok},"{n}"],"c":"{absent}"}\'',
    "form": 'POST /api/x -H "Content-Type: application/x-www-form-urlencoded"',
    "encoded": "PATCH /api/x -d 'a={q}&b={q|base64}'",
    "delete": "DELETE ../api/x",
}
PARAMETERS = "  q: string (required)\n  n: integer\n  ok: boolean\n  absent: string\n"


def meaning(request):
    url, media = urlsplit(request.path), request.headers["Content-Type"]
    body = (json.loads if media == "application/json" else parse_qsl)(request.body.decode())
    extra = request.headers["X-N"], request.headers["X-Gone"], request.headers["Accept"]
    return request.method, url.path, parse_qsl(url.query), media, body, extra


async def test_a_static_form_sends_what_act_sends(tab, write, sfmd, static_host, server, agent):
    page = "".join(f"```act.{id}\n{call}\n{PARAMETERS}```\n\n" for id, call in CALLS.items())
    page += '```act.upload\nPOST /api/x -d \'{"f":"{f|base64file}"}\'\n  f: path (required)\n```\n'
    write({"forms.md": page})
    sfmd("build", "site")
    for path in ("/api/x", "/api/a%20%22b%22%20%26%20%3Ci%3Ec%3C%2Fi%3E%2F%C3%A9%20%7Bn%7D"):
        server.route(path, {"ok": True})
    await tab.goto(f"{static_host}forms/")
    await agent.ok(f"/open {static_host}forms.md")
    given = {"q": ODD, "n": 9007199254740993, "ok": True}
    for id in CALLS:
        await expect(await submit(tab, id, **given)).to_contain_text('"ok": true')
        await agent.ok(f"/act.{id} {json.dumps(given)}")
        browser, runtime = [each for each in server.requests if "/api/" in each.path][-2:]
        assert meaning(browser) == meaning(runtime)
    await submit(tab, "upload", f=agent.write("bytes", b"\0\xff\n"))
    await agent.ok("/act.upload bytes")
    assert [each.body for each in server.requests[-2:]] == [b'{"f":"AP8K"}'] * 2


TEMPLATE = """
```act.list
GET /api/list
```
```act.list.response
| Name | Size |
|---|--:|
for: row in Response.body.rows
| [{row.name}]({row.url}) | {row.size} |
end:

for: row in Response.body.rows
- {row.size} [Show](act:show?name={row.name})
for: tag in row.tags
  - {tag}
end:
end:
next: /act.show
```
```act.show
GET /api/show
  name: string
```
"""


async def test_a_reply_is_shown_through_its_template_as_text(tab, write, sfmd, static_host, server):
    write({"index.md": TEMPLATE, "other.md": "# Other"})
    sfmd("build", "site")
    rows = [
        {
            "name": "<img src=x> **a** sfmdslot0x",
            "size": 1,
            "url": "javascript:1",
            "tags": ["x", "y"],
        },
        {"name": "b&c", "size": 2, "url": "/docs/other.md", "tags": []},
    ]
    server.route("/api/list", {"rows": rows})
    server.route("/api/show", lambda request: request.path)
    await tab.set_viewport_size({"width": 360, "height": 700})
    await tab.goto(static_host)
    result = await submit(tab, "list")
    await expect(result.locator("table")).to_have_count(1)
    await expect(result.locator("td")).to_have_text([rows[0]["name"], "1", "b&c", "2"])
    await expect(result.locator("td a[href]")).to_have_attribute("href", f"{static_host}other/")
    await expect(result.locator("div > ul > li")).to_have_text([re.compile("^1"), "2 Show"])
    await expect(result.locator("li li")).to_have_text(["x", "y"])
    await expect(result).not_to_contain_text("next:")
    await result.locator("text=Show").last.click()
    await expect(tab.locator("#act-show .result")).to_have_text("/api/show?name=b%26c")
    await tab.click(".menu")
    await tab.click(".sidebar >> text=Other")
    await expect(tab.locator("h1")).to_have_text("Other")

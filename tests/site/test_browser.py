"""Real Chromium, against the example site and against a static build."""

import json
import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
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


@contextmanager
def running(script, *options):
    command = [sys.executable, script, "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield process.stdout.readline().decode().split()[1]
        finally:
            process.terminate()


@pytest.fixture
def news(tmp_path):
    with running(NEWS, "--database", tmp_path / "comments.db") as url:
        yield url


@pytest.fixture
def publish(write, sfmd, static_host):
    """Builds some files, and gives the address of the site on a static host."""

    def publish(files):
        write(files)
        assert sfmd("build", "site")[0] == 0
        return static_host

    return publish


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
if: row.tags
else:
  - none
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
    await expect(result.locator("div > ul > li")).to_have_text(
        [re.compile("^1"), re.compile("^2 Show")]
    )
    await expect(result.locator("li li")).to_have_text(["x", "y", "none"])
    await expect(result).not_to_contain_text("next:")
    await result.locator("text=Show").last.click()
    await expect(tab.locator("#act-show .result")).to_have_text("/api/show?name=b%26c")
    await tab.click(".menu")
    await tab.click(".sidebar >> text=Other")
    await expect(tab.locator("h1")).to_have_text("Other")


BIRDS = {
    "index.md": "# Garden birds\n\nWelcome.\n",
    "birds/wren.md": "# Wren\n\nSmall.\n\n## Nests\n\nThe male builds several domed nests.\n",
    "birds/robin.md": "# Robin\n\nIt sings in the café at night. 鳥の歌。 `<img src=x>`\n",
}
WIDTHS = (1280, 768, 390)
BACKGROUND = "getComputedStyle(document.body).backgroundColor"


async def at_width(tab, width):
    await tab.set_viewport_size({"width": width, "height": 800})


@pytest.mark.parametrize("width", [1280, 390])
async def test_a_built_site_is_searched_in_the_browser(tab, publish, width):
    site = publish(BIRDS)
    await at_width(tab, width)
    await tab.goto(f"{site}birds/robin/")
    box, found = tab.get_by_role("searchbox"), tab.locator(".found a strong")
    for words in ("CAFE singing", "nig", "歌", "<img src"):
        await box.fill(words)
        await expect(found).to_have_text(["Robin"])
        await box.fill("heron")
        await expect(tab.locator(".found")).to_have_text("Nothing matches.")
    await box.fill("domed nest")
    await expect(tab.locator(".found span mark")).to_have_text(["domed", "nests"])
    await found.click()
    await expect(tab).to_have_url(f"{site}birds/wren/#nests")

    await tab.go_back()
    await expect(found).to_have_text(["Wren › Nests"])
    await tab.keyboard.press("Escape")
    await expect(tab).to_have_url(f"{site}birds/robin/")
    await tab.keyboard.type("/small")
    await expect(found).to_have_text(["Wren"])
    await tab.keyboard.press("ArrowDown")
    await tab.keyboard.press("Enter")
    await expect(tab).to_have_url(f"{site}birds/wren/")


async def test_a_missing_page_helps_at_any_depth_of_a_sub_path(tab, publish):
    site = publish({**BIRDS, "site.css": "h1 { color: rgb(1, 2, 3) !important }"})
    await tab.goto(site)
    background = await tab.evaluate(BACKGROUND)
    for width, path in zip(WIDTHS, ("wren", "a/b/c/wren/", "birds//wren.html?x=1"), strict=True):
        await at_width(tab, width)
        assert (await tab.goto(site + path)).status == 404
        assert await tab.evaluate(BACKGROUND) == background
        await expect(tab.locator("h1")).to_have_css("color", "rgb(1, 2, 3)")
        suggestion = tab.locator(".suggested a").first
        await expect(suggestion).to_have_attribute("href", f"{site}birds/wren/")
        await tab.click("text=Go to the front page")
        await expect(tab).to_have_url(site)
    await tab.goto(f"{site}a/b/")
    await tab.click(".menu")
    await tab.click(".sidebar >> text=Robin")
    await expect(tab).to_have_url(f"{site}birds/robin/")


async def test_an_author_s_missing_page_is_served_and_built(tab, publish, serve):
    files = {**BIRDS, "404.md": "# Flown\n\nTry [the wren](birds/wren.md).\n"}
    for site in (publish(files), f"{serve(files).url}/"):
        assert (await tab.goto(f"{site}a/b/c")).status == 404
        await expect(tab.locator(".sidebar")).not_to_contain_text("Flown")
        await expect(tab.locator("article p a")).to_have_attribute("href", f"{site}birds/wren/")


async def test_a_long_name_and_menu_stay_in_reach(tab, publish):
    name = "The International Society of Garden Bird Watchers and Their Friends"
    menu = "".join(f"- [Everything about subject {number}](index.md)\n" for number in range(7))
    site = publish({"index.md": f"[!nav:main](menu.md)\n# {name}", "menu.md": menu})
    for width in (*WIDTHS, 320):
        await at_width(tab, width)
        await tab.goto(site)
        assert await tab.evaluate("document.documentElement.scrollWidth") == width
        parts = await tab.locator(".masthead :is(a, button, input):visible").all()
        assert len(parts) == 10
        for part in parts:
            await expect(part).to_be_in_viewport(ratio=0.99)
            await part.click(trial=True)
            await part.blur()
        assert await tab.locator(".brand").evaluate("(a) => a.scrollWidth <= a.clientWidth")


NOTE = "```act.note\nPOST /api/note\n  text: string (required)\n```\n"
NOTE += "```act.note.response\nNote {Response.body.id} is posted.\n```\n"


async def test_a_form_keeps_its_text_unless_the_back_end_took_it(tab, publish, server):
    await tab.goto(publish({"index.md": NOTE}))
    for body, media, message in [
        ({"ok": False}, None, "It was refused"),
        ({"success": False, "id": 1, "message": "Too many."}, None, "Too many."),
        ({"errors": [{"message": "Too short."}]}, None, "Too short."),
        ("<!doctype html><h1>Sign in</h1>", "text/html", "a web page, so this may not have"),
        ("Maintenance", "text/plain", "It says: Maintenance"),
        ({}, None, "not what was expected"),
    ]:
        server.route("/api/note", body, type=media)
        await expect(await submit(tab, "note", text="Mine")).to_contain_text(message)
        await expect(tab.locator("textarea")).to_have_value("Mine")
    server.route("/api/note", '{"id": 7, "error": null}', type="text/html")
    await expect(await submit(tab, "note", text="Mine")).to_have_text("Note 7 is posted.")
    await expect(tab.locator("textarea")).to_have_value("")


async def test_a_form_says_that_its_back_end_hangs_and_shows_a_late_reply(tab, publish, server):
    released = threading.Event()
    server.route("/api/note", lambda _: released.wait(30) and {"id": 7})
    await tab.clock.install()
    await tab.goto(publish({"index.md": NOTE}))
    await tab.fill("textarea", "Mine")
    async with tab.expect_request("**/api/note"):
        await tab.click(".action button")
    await tab.clock.fast_forward(10_000)
    await expect(tab.locator(".result")).to_contain_text("has not answered yet. It may have taken")
    await expect(tab.locator(".action button")).to_be_enabled()
    await tab.fill("textarea", "Mine, and more")
    released.set()
    await expect(tab.locator(".result")).to_have_text("Note 7 is posted.")
    await expect(tab.locator("textarea")).to_have_value("Mine, and more")


async def test_a_query_is_in_the_address(tab, news):
    result = tab.locator(".result")
    await tab.goto(f"{news}search/?words=metrologists")
    await expect(result).to_contain_text("leap second")
    await expect(await submit(tab, "search", words="2038 & é")).to_contain_text("Tuesday")
    await expect(tab).to_have_url(f"{news}search/?words=2038+%26+%C3%A9")
    await result.locator("a").click()
    await expect(tab.locator("h1")).to_contain_text("Tuesday")
    await tab.go_back()
    await expect(result).to_contain_text("Tuesday")
    await tab.go_back()
    await expect(result).to_contain_text("leap second")
    await expect(tab.locator("[name=words]")).to_have_value("metrologists")


async def test_an_address_neither_writes_nor_shows_a_password(tab, publish, server):
    site = publish({"index.md": f"{NOTE}```act.peek\nGET /api/peek\n  password: string\n```\n"})
    server.route("/api/peek", "Seen")
    await tab.goto(f"{site}?_act=note&text=x")
    await expect(await submit(tab, "peek", password="hidden")).to_have_text("Seen")
    assert "hidden" not in tab.url
    assert not [each for each in server.requests if each.method == "POST"]


async def test_a_phone_shows_what_is_cut_off_and_closes_its_menu(tab, publish):
    wide = "| Troglodytes " * 8 + "|\n" + "|-" * 8 + "|\n\n| a |\n|-|\n"
    site = publish({**BIRDS, "index.md": f"# Top\n\n{wide}"})
    await at_width(tab, 390)
    await tab.goto(site)
    await expect(tab.locator(".wide-cue + table[tabindex='0']")).to_have_count(1)
    await tab.click(".menu")
    await expect(tab.locator(".sidebar")).to_be_visible()
    await tab.keyboard.press("Escape")
    await expect(tab.locator(".sidebar")).to_be_hidden()
    await expect(tab.locator(".menu[aria-expanded=false]")).to_be_focused()


async def test_copy_takes_what_would_be_typed(tab, publish):
    command = "cat > a <<'END'\n$ text\nEND"
    await tab.context.grant_permissions(["clipboard-read", "clipboard-write"])
    blocks = f"```console\n$ {command}\n$ ls\na\n```\n- ```php\n  $ a = 1;\n  ```\n"
    await tab.goto(publish({"index.md": blocks}))
    for number, copied in enumerate((f"{command}\nls", "$ a = 1;\n")):
        await tab.locator(".copy").nth(number).click()
        await expect(tab.locator(".copy").nth(number)).to_contain_class("done")
        assert await tab.evaluate("navigator.clipboard.readText()") == copied


async def test_arabic_runs_from_the_right_and_its_code_from_the_left(tab, publish):
    await tab.goto(publish({**BIRDS, "index.md": "---\nlang: ar\n---\n# طيور\n\n```\na()\n```\n"}))
    await expect(tab.locator("h1")).to_have_css("direction", "rtl")
    await expect(tab.locator("pre")).to_have_css("direction", "ltr")
    sidebar, main = [await tab.locator(part).bounding_box() for part in (".sidebar", "main")]
    assert sidebar["x"] > main["x"]


async def test_the_news_site_keeps_every_comment_as_it_was_written(tab, tmp_path, agent):
    script = shutil.copytree(NEWS.parent, tmp_path / "news", ignore=lambda *_: ["comments.db"])
    text = "👩\u200d💻 می\u200cخواهم\n\nA second paragraph."
    with running(script / NEWS.name) as news:
        for _ in range(59):
            comment = {"name": "A", "text": "Short"}
            await tab.request.post(f"{news}api/stories/year-2038/comments", data=comment)
        await tab.goto(f"{news}stories/year-2038/")
        await expect(await submit(tab, "comment", text=text)).to_have_text("Comment 60 is posted.")
    with running(script / NEWS.name) as news:
        await tab.goto(news)
        await tab.click(".contents >> text='A Tuesday in 2038'")
        await tab.goto(f"{news}stories/year-2038/")
        await expect(tab.locator("#act-comments li")).to_have_count(60)
        await expect(tab.locator("#act-comments")).to_contain_text("Comments so far: 60")
        assert (await tab.locator("#act-comments li").first.inner_text()).endswith(text)
        assert "A second paragraph." in await agent.ok(f"/open {news}stories/year-2038/")

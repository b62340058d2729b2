import subprocess
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from string_runtime.site.serve import SiteApp, prefers_markdown

MARKDOWN = "text/markdown"
WREN = "[!nav:main](../menu.md)\n\n# Wren\n\nSmaller than a [robin](robin.md#song).\n"
BIRDS = {
    "index.md": "---\ntitle: Birds\ndescription: Garden birds.\n---\n# Home\n",
    "menu.md": "[@home Home](index.md)\n[@all All](birds/index.md)\n",
    "birds/index.md": "# All birds\n\n[@wren Wren](wren.md)\n",
    "birds/wren.md": WREN,
    "birds/robin.md": "# Robin\n\nRed in front.\n\n## Song\n\nAll year.\n",
}


def test_a_page_has_two_renderings(serve):
    site = serve(BIRDS)
    page = site.get("/birds/wren/", Accept="text/html,*/*;q=0.8")
    assert page.headers["Content-Type"] == "text/html; charset=utf-8"
    assert '<a href="../robin/#song">robin</a>' in page.text
    assert '<link rel="alternate" type="text/markdown" href="../wren.md">' in page.text
    negotiated = site.get("/birds/wren", Accept=MARKDOWN)
    assert page.headers["Vary"] == negotiated.headers["Vary"] == "Accept"
    for twin in (negotiated, site.get("/birds/wren.md", Accept="text/html")):
        assert (twin.text, twin.headers["Content-Type"]) == (WREN, f"{MARKDOWN}; charset=utf-8")
    assert site.get("/birds/wren?a=1").headers["Location"] == "wren/?a=1"


@pytest.mark.parametrize(
    ("accept", "markdown"),
    [
        ("text/markdown, text/html", True),
        ("application/json, TEXT/Markdown; charset=utf-8", True),
        ("text/markdown;q=0.5, */*;q=0.1", True),
        ("text/markdown;q=0.5, text/html", False),
        ("text/markdown;q=0", False),
        ("*/*", False),
        ("", False),
    ],
)
def test_markdown_must_be_wanted_as_much_as_html(accept, markdown):
    assert prefers_markdown(accept) is markdown


@pytest.mark.parametrize("path", ["birds", "birds/", "birds.md", "birds/index.md"])
async def test_links_mean_the_same_at_every_address_of_a_page(serve, agent, path):
    site = serve(BIRDS)
    await agent.ok(f"/open {site.url}/{path}")
    assert "Smaller than" in await agent.ok("/open @wren")
    await agent.ok(f"/open {site.url}/birds/wren/")
    assert "All year" in await agent.ok("/open @robin")
    assert "All birds" in await agent.ok("/open @main.all")


def test_a_moved_twin_keeps_its_actions_and_definitions(serve):
    page = "[a][r] `[b](c.md)`\n\n[r]: <r.md>\n\n```act.x\nPOST api/x -d '[\"](y)\"]'\n```\n"
    moved = page.replace("<r.md", "<../r.md").replace("POST api", "POST ../api")
    assert serve({"p.md": page}).get("/p/", Accept=MARKDOWN).text == moved


def test_llms_txt_lists_pages_but_not_menus(serve, write):
    site = serve(BIRDS)
    assert site.get("/llms.txt").text == (
        "# Birds\n\n> Garden birds\n\n## Pages\n\n- [Birds](index.md): Garden birds\n\n"
        "## All birds\n\n- [All birds](birds/index.md): Wren\n"
        "- [Robin](birds/robin.md): Red in front\n- [Wren](birds/wren.md): Smaller than a robin\n"
    )
    write({"own/llms.txt": "mine", "llms.txt": "# Mine\n"})
    assert site.get("/own/llms.txt").text == "mine"
    assert site.get("/llms.txt").text == "# Mine\n"


def test_edits_show_at_once_and_unchanged_pages_revalidate(serve, write):
    site = serve({"a.md": "one"})
    tag = site.get("/a.md").headers["ETag"]
    assert site.get("/a.md", If_None_Match=tag).status == 304
    folder = write({"a.md": "two", "b.md": "new"})
    assert site.get("/a.md", If_None_Match=tag).text == "two"
    assert "<p>new</p>" in site.get("/b/").text
    (folder / "a.md").unlink()
    assert site.get("/a/").status == 404


def test_failures_are_told_in_the_reader_s_format(serve):
    site = serve({"a.md": "# A", "wide.md": "# B".encode("utf-16")})
    assert "<h1>Not found</h1>" in site.get("/x/y/", Accept="text/html").text
    assert site.get("/x", Accept=MARKDOWN).text == "There is no page at this address.\n"
    faulty = site.get("/wide/")
    assert (faulty.status, "Save it as UTF-8" in faulty.text) == (500, True)
    assert site.get("/a/", "POST").status == 405


async def test_nothing_hidden_or_outside_is_served_or_built(agent, serve, sfmd):
    outside = agent.write("outside/private.md", "# private\nPLANTED")
    includes = ["../outside/private.md", ".drafts/private.md", "out.md", outside, outside.as_uri()]
    site = serve(
        {
            ".env": "PLANTED",
            ".drafts/private.md": "# private\n[@a PLANTED](a.md)",
            "index.md": "".join(f"[!include:private]({path})\n" for path in includes)
            + "[!nav:main](.drafts/private.md)\n",
            "parted.md": "[!include:x](.env)\n",
            "parted.md.source/unused.md": "PLANTED",
            "linked.md": "[!include:x]()\n",
            "linked.md.source/.keep": "",
            "sub/ok.txt": "fine",
        }
    )
    folder = agent.workspace / "site"
    links = {
        "out.md": outside,
        "outdir": outside.parent,
        "env.txt": ".env",
        "drafts": ".drafts",
        "linked.md.source/x.md": "../.env",
        "loop": "loop",
        "sub/up": "..",
        "alias.txt": "sub/ok.txt",
    }
    for name, target in links.items():
        (folder / name).symlink_to(target)
    paths = (
        "/.env /%2eenv /sub/../.env /sub/%2e%2e/.env /sub/..%2f.env /sub/..%5c.env //.env /.ENV "
        "/../outside/private.md /%2e%2e/outside/private.md /%252e%252e/outside/private.md /.env%00 "
        "/.drafts/private.md /.drafts/private/ /drafts/private.md /out.md /out/ /env.txt /loop "
        "/outdir/private.md /sub/up/.env /parted.md /linked.md /parted.md.source/unused.md"
    )
    for path in (*paths.split(), f"/{outside}"):
        for accept in ("text/html", MARKDOWN):
            response = site.get(path, Accept=accept)
            assert (response.status, "PLANTED" in response.text) == (404, False), path
    assert "PLANTED" not in site.get("/").text + site.get("/llms.txt").text
    assert site.get("/alias.txt").text == "fine"

    assert sfmd("build", "site")[0] == 1
    built = list((agent.workspace / "dist").rglob("*"))
    assert agent.workspace / "dist/index.html" in built
    assert not [path for path in built if path.name.startswith(".") or path.is_symlink()]
    assert not [path for path in built if path.is_file() and b"PLANTED" in path.read_bytes()]


async def test_a_site_can_be_mounted_under_a_path(write, host, agent):
    folder = write({**BIRDS, "birds/jay.md": "[!nav:main](/menu.md)\n# Jay"})
    site = host(Starlette(routes=[Mount("/guide", SiteApp(folder))]))
    assert 'href="../../sfmd-assets/layout.css"' in site.get("/guide/birds/jay/").text
    await agent.ok(f"/open {site.url}/guide/birds/jay/")
    assert "All birds" in await agent.ok("/open @main.all")


def test_the_command_serves_to_this_machine_alone(write):
    command = [Path(sys.executable).with_name("sfmd"), "serve", write(BIRDS), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            url = process.stdout.readline().decode().split()[1]
            with urlopen(f"{url}birds/wren.md") as response:
                assert response.read().decode() == WREN
            with pytest.raises(HTTPError, match="400") as refused:
                urlopen(Request(url, headers={"Host": "rebound.example"}))
            refused.value.close()
        finally:
            process.terminate()

from urllib.parse import unquote, urldefrag, urljoin

import pytest
from selectolax.lexbor import LexborHTMLParser

FILES = {
    "README.md": "# Guide\n\n[Tea](<Tea & café.md>) [Pots](pots/) [Lids](/pots/lids.md#fit)\n",
    "Tea & café.md": "# Tea\n\n![A cup](img/cup.svg) [Top](README.md) [Licence](LICENSE)\n",
    "pots/lids.md": "[!nav:main](/nav/main.md)\n# Lids\n\n## Fit\n\n[Back](../pots)\n",
    "nav/main.md": "[@home Home](/README.md) [@both Both](../both.md)",
    "both.md": "# A page\n\n[Its folder](both/index.md)",
    "both/index.md": "# A folder\n\n[Its page](../both.md)",
    "LICENSE": "text",
    "LICENSE.md": "# Licence",
    "img/cup.svg": "<svg/>",
}


@pytest.fixture
def built(agent):
    folder = agent.workspace / "dist"
    return lambda: {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_each_page_is_built_for_browsers_and_for_agents(write, sfmd, built):
    write({"index.md": "a", "birds/wren.md": "b", "birds/index.md": "c", "x.png": "d"})
    assert sfmd("build", "site") == (0, "Built 3 pages in dist.\n")
    assert {path for path in built() if not path.startswith("sfmd-assets/")} == {
        *("index.html", "birds/index.html", "birds/wren/index.html", "x.png"),
        *("index.md", "birds.md", "birds/index.md", "birds/wren.md", "llms.txt", "404.html"),
    }


def test_every_address_in_a_build_leads_to_a_file_under_any_prefix(write, sfmd, agent, built):
    write(FILES)
    assert sfmd("build", "site", "--strict")[0] == 0
    followed = set()
    for page in (path for path in built() if path.endswith(".html")):
        tree = LexborHTMLParser((agent.workspace / "dist" / page).read_bytes())
        for node in tree.css("[href], [src]"):
            target = node.attrs.get("href") or node.attrs["src"]
            path = unquote(urldefrag(urljoin(f"/any/prefix/{page}", target)).url)
            followed.add(path.removeprefix("/any/prefix/") + "index.html" * path.endswith("/"))
    assert followed <= built()
    assert {"both.md.html", "both/index.html", "pots/index.html", "img/cup.svg"} <= followed


async def test_an_agent_finds_its_way_on_a_static_host(write, sfmd, agent, static_host):
    write(FILES)
    sfmd("build", "site")
    assert "# Guide" in await agent.ok(f"/open {static_host}")
    assert "## Fit" in await agent.ok("/open @lids")
    await agent.ok(f"/open {static_host}pots/lids/")
    assert "# A page" in await agent.ok("/open @main.both")


def test_a_rebuild_removes_only_what_a_build_wrote(write, sfmd, agent, built):
    folder = write({"index.md": "a", "old/page.md": "b"})
    agent.write("dist/CNAME", "mine")
    sfmd("build", "site")
    (folder / "old/page.md").unlink()
    assert sfmd("build", "site")[0] == 0
    assert "CNAME" in built()
    assert not (agent.workspace / "dist/old").exists()


def test_a_build_overwrites_nobody_s_files(write, sfmd, agent):
    folder = write({"index.md": "source"})
    mine = agent.write("dist/index.html", "mine")
    assert "files that no build wrote: index.html" in sfmd("build", "site")[1]
    for out in ("site", "."):
        assert "holds the site's own files" in sfmd("build", "site", "--out", out)[1]
    assert (mine.read_bytes(), (folder / "index.md").read_bytes()) == (b"mine", b"source")


def test_a_build_inside_the_site_is_not_part_of_the_next(agent, sfmd, built):
    agent.write("index.md", "a")
    sfmd("build")
    first = built()
    assert sfmd("build") == (0, "Built 1 page in dist.\n")
    assert built() == first


def test_a_faulty_page_fails_the_build_by_file_and_line(write, sfmd):
    write({"index.md": "# A\n\n[!include:gone](other.md)\n"})
    status, printed = sfmd("build", "site")
    assert status == 1
    assert printed.startswith("site/index.md:3: error: There is no file other.md.")


def test_a_link_to_what_is_not_published_is_named(write, sfmd, agent):
    agent.write("README.md", "outside")
    write({"index.md": "# A\n[a](../README.md)\n"})
    status, printed = sfmd("build", "site", "--strict")
    assert status == 1
    assert printed.startswith("site/index.md:2: warning: ../README.md is not published")


def test_a_menu_is_no_page_for_browsers(write, sfmd, built):
    write({"index.md": "[!nav:main](menu.md)\n# A", "menu.md": "[@home Home](index.md)"})
    assert sfmd("build", "site") == (0, "Built 1 page in dist.\n")
    assert {path for path in built() if "menu" in path} == {"menu.md"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<p><img\nalt="a > b" src=gone.png></p>', "There is no file gone.png."),
        ('A <video><source src="gone.webm"></video>', "There is no file gone.webm."),
        ('<img srcset="a.png 1x,gone.png 2x">', "There is no file gone.png."),
        ("![a](/gone.png)", "The site has no /gone.png."),
        ("[a](/gone/)", "The site has no /gone/."),
        ("[a](../llms.txt)", "The site has no ../llms.txt."),
        ("[a](ftp://example.org/)", "ftp://example.org/ is left out"),
        ("<svg><path/></svg>", "<svg> is left out"),
        ("Give a <name>.", "<name> is left out"),
    ],
)
def test_what_would_be_broken_is_reported(write, sfmd, text, cause):
    write({"index.md": f"# A\n\n{text}\n", "a.png": ""})
    status, printed = sfmd("build", "site", "--strict")
    assert status == 1
    assert printed.startswith(f"site/index.md:3: warning: {cause}")
    assert "1 warning" in printed


def test_what_works_is_not_reported(write, sfmd):
    page = (
        "[a](/llms.txt) [b](llms.txt) [c](demo/) [d](/api/all) `<img src=x>` <!-- <img src=x> -->"
    )
    write({"index.md": f"{page}\n\n```act.a\nGET /api/a\n```\n", "demo/index.html": ""})
    assert sfmd("build", "site", "--strict") == (0, "Built 1 page in dist.\n")


async def test_an_agent_follows_a_menu_of_plain_links(write, sfmd, agent, static_host):
    menu = "- [Garden birds](a.md)\n- [@notes Mine](index.md)\n- [Notes](a.md)\n"
    write({"index.md": "[!nav:main](menu.md)\n# Top", "menu.md": menu, "a.md": "# Wren"})
    assert sfmd("build", "site", "--strict")[0] == 0
    rows = "[Garden birds][@main.garden-birds]\n[Mine][@main.notes]\n[Notes][@main.notes2]"
    assert rows in await agent.ok(f"/open {static_host}")
    assert "# Wren" in await agent.ok("/open @main.garden-birds")


BIRDS = {
    "index.md": "# Birds\n\nWelcome. <!-- unseen -->\n\n```act.a\nCLI unseen\n```\n",
    "birds/wren.md": "# Wren\n\nSmall.\n\n## Nests\n\nThe male builds several domed nests.\n",
    "birds/robin.md": "# Robin\n\nIt builds in kettles.\n",
}


@pytest.mark.parametrize("start", ["", "birds/robin/", "birds/robin.md", "gone/"])
async def test_an_agent_searches_the_text_of_a_built_site(write, sfmd, agent, static_host, start):
    write(BIRDS)
    sfmd("build", "site")
    found = await agent.ok(f"/find who builds a domed nest {static_host}{start}")
    assert found == (
        "[Wren: Nests][@link-1] — The male builds several domed nests.\nnext: /open @ID"
    )
    assert "Small." not in await agent.ok("/open @link-1")
    assert "Nothing matches" in await agent.ok(f"/find unseen {static_host}{start}")


@pytest.mark.parametrize("index", ["[1]", "{", '[{"page": ""}]', "[]"])
async def test_a_damaged_index_leaves_titles_to_search(write, sfmd, agent, static_host, index):
    write(BIRDS)
    sfmd("build", "site")
    agent.write("dist/sfmd-assets/search.json", index)
    assert "[Robin]" in await agent.ok(f"/find robin {static_host}")

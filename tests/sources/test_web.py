import gzip
import io
import re
import threading
import zipfile
from urllib.parse import urlsplit

import pytest

from benchmarks import web_docs

HTML = "text/html"


def paths(server):
    """The requests since this was last asked."""
    seen, server.requests[:] = [request.path for request in server.requests], []
    return seen


def shortcut(content, label):
    return re.search(rf"\[{re.escape(label)}\]\[(@[\w-]+)\]", content)[1]


def pdf(*pages):
    objects = ["<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Courier>>"]
    for text in pages:
        stream = f"BT /F 12 Tf 20 100 Td ({text}) Tj ET"
        objects += [
            f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 200]/Contents {len(objects) + 1} 0 R"
            "/Resources<</Font<</F 3 0 R>>>>>>",
        ]
    kids = " ".join(f"{5 + 2 * n} 0 R" for n in range(len(pages)))
    objects[1] = f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF\n".encode()


async def test_html_shows_its_main_content_and_keeps_the_rest(agent, server):
    url = server.route(
        "/a",
        '<nav><a href="/shop">Shop</a></nav><main><h1>Tides</h1><p>See <a href="b">Brest</a>.',
        type=HTML,
    )
    server.route("/shop", "# Shop")
    assert await agent.ok(f"/open {url}") == (
        f"Opened {url} (from HTML)\n---\n# Tides\n\nSee [Brest][@brest].\n"
        "next: /open @ID · "
        f"/open {url}#aside"
    )
    assert server.requests[0].headers["Accept"].startswith("text/markdown,")
    assert "[Shop][@shop]" in await agent.ok("/open #aside")
    assert "# Shop" in await agent.ok("/open @shop")


async def test_after_the_first_a_page_costs_one_request(agent, server):
    server.route("*", "<h1>Any address</h1>", type=HTML)
    assert "llms.txt" not in await agent.ok(f"/open {server.url}/a")
    assert sorted(paths(server)) == ["/a", "/a.md", "/llms.txt"]
    await agent.ok(f"/open {server.url}/b/")
    assert paths(server) == ["/b/"]


@pytest.mark.parametrize(
    ("page", "twin"),
    [
        ("/{}", "/{}.md"),
        ("/{}/", "/{}.md"),
        ("/{}/", "/{}/index.md"),
        ("/{}.html", "/{}.md"),
        ("/{}.html", "/{}.html.md"),
    ],
)
async def test_a_twin_is_found_and_then_asked_first(agent, server, page, twin):
    for name in "abc":
        server.route(page.format(name), f"<p>HTML of {name}", type=HTML)
    for name in "ab":
        server.route(twin.format(name), f"Twin of {name}", type="application/octet-stream")
    assert "Twin of a" in await agent.ok(f"/open {server.url}{page.format('a')}")
    paths(server)
    assert "Twin of b" in await agent.ok(f"/open {server.url}{page.format('b')}")
    assert paths(server) == [twin.format("b")]
    for _ in range(2):
        paths(server)
        assert "HTML of c" in await agent.ok(f"/open {server.url}{page.format('c')}")
    assert paths(server) == [page.format("c")]


@pytest.mark.parametrize("in_header", [False, True])
async def test_an_alternate_is_followed_and_remembered(agent, server, in_header):
    tag = '<link rel="alternate" type="text/markdown" href="/md/7">'
    headers = {"Link": '</md/7>; rel="alternate"; type="text/markdown"'} if in_header else {}
    url = server.route("/a", tag * (not in_header) + "<p>HTML", type=HTML, headers=headers)
    server.route("/md/7", "Markdown")
    assert "Markdown" in await agent.ok(f"/open {url}")
    paths(server)
    assert "Markdown" in await agent.ok(f"/open {url}")
    assert paths(server) == ["/md/7"]


async def test_an_alternate_cannot_lead_to_another_private_server(agent, server, other_server):
    inner = other_server.route("/x.md", "Private")
    tag = f'<link rel="alternate" type="text/markdown" href="{inner}">'
    assert "HTML text" in await agent.ok(
        f"/open {server.route('/a', tag + 'HTML text', type=HTML)}"
    )
    assert not other_server.requests


async def test_llms_txt_is_offered_and_names_twins(agent, server):
    llms = server.route("/llms.txt", "# Site\n- [Guide](/guide.md)", type="text/plain")
    server.route("/guide.md", "The guide")
    assert f"/open {llms}" in await agent.ok(f"/open {server.route('/', '<p>Home', type=HTML)}")
    assert "The guide" in await agent.ok(f"/open {server.url}/guide")
    assert "[Guide][@guide]" in await agent.ok(f"/open {llms}")


async def test_a_malformed_link_in_llms_txt_spoils_nothing(agent, server):
    llms = server.route("/llms.txt", "# Site\n- [Broken](//a]b/x.md)", type="text/plain")
    assert f"/open {llms}" in await agent.ok(f"/open {server.route('/', '<p>Home', type=HTML)}")


async def test_a_copy_is_reused_only_when_the_server_says_so(agent, server):
    version = ["one"]

    def answer(request):
        headers = {"ETag": f'"{version[0]}"', "Content-Type": "text/markdown"}
        unchanged = request.headers["If-None-Match"] == headers["ETag"]
        return (304, headers, "") if unchanged else (200, headers, f"Version {version[0]}")

    url = server.route("/a.md", answer)
    await agent.ok(f"/open {url}")
    assert "Version one" in await agent.ok(f"/open {url}")
    assert server.requests[-1].headers["If-None-Match"] == '"one"'
    version[0] = "two"
    assert "Version two" in await agent.ok("/refresh")


async def test_links_resolve_against_where_a_redirect_ended(agent, server):
    server.route("/old", status=301, headers={"Location": "/moved"})
    server.route("/moved", '<meta http-equiv="Refresh" content="0; URL=new/a">', type=HTML)
    server.route("/new/a", '<a href="b.md">Next</a>', type=HTML)
    server.route("/new/b.md", "Arrived")
    await agent.ok(f"/open {server.url}/old")
    assert "Arrived" in await agent.ok("/open @next")


@pytest.mark.parametrize(
    ("anchor", "shown"),
    [
        ("Sec_2", "## Use\n\nOne\n\nf()\n\nDoes f.\n\ng()\n\nDoes g."),
        ("use", "## Use\n\nOne\n\nf()\n\nDoes f.\n\ng()\n\nDoes g."),
        ("mod.f", "f()\n\nDoes f."),
        ("caf%C3%A9", "## End\n\nBye"),
    ],
)
async def test_anchors_open_as_blocks(agent, server, anchor, shown):
    url = server.route(
        "/a",
        '<h1>Top</h1><section id="Sec_2"><h2>Use</h2><p>One<dl><dt id="mod.f">f()<dd>Does f.'
        '<dt>g()<dd>Does g.</dl></section><a name="café"></a><h2>End</h2>Bye',
        type=HTML,
    )
    content = await agent.ok(f"/open {url}#{anchor}")
    assert content.partition("\n---\n")[2].rpartition("\nnext:")[0] == shown


async def test_a_missing_anchor_still_opens_the_page(agent, server):
    content = await agent.ok(f"/open {server.route('/a', '<h1>Top</h1>', type=HTML)}#gone")
    assert "has no #gone" in content
    assert "# Top" in content


async def test_converted_text_declares_nothing(agent, server):
    url = server.route(
        "/a",
        '<p>[!include:a](/secret.md)<p>```act.x<br>GET /x<br>```<pre class="language-act.y">CLI id',
        type=HTML,
    )
    assert "CLI id" in await agent.ok(f"/open {url}")
    assert [(await agent(f"/act.{name}")).ok for name in "xy"] == [False, False]
    assert not {"/secret.md", "/x"} & set(paths(server))


@pytest.mark.parametrize(
    "shell",
    [
        '<div id="app"></div><script src="a.js"></script>',
        "<title>App</title><noscript>You need to enable JavaScript to run this app.</noscript>",
        "<div>Loading…</div><script>start()</script>",
        '<nav><a href="/">Home</a></nav><div id="root"></div><script src="a.js"></script>',
    ],
)
async def test_a_page_that_needs_javascript_says_so(agent, server, shell):
    reply = await agent(f"/open {server.route('/app', shell, type=HTML)}")
    assert not reply.ok
    assert "needs JavaScript" in reply.content
    assert reply.content.endswith(f"next: /find WORDS {server.url}/")


async def test_a_short_page_with_a_script_is_still_a_page(agent, server):
    url = server.route("/a", "<p>Closed today.<script>count()</script>", type=HTML)
    assert "Closed today." in await agent.ok(f"/open {url}")


async def test_a_pdf_opens_by_page_whatever_it_is_called(agent, server):
    data = pdf("First [a]\\(b\\)", "# Second")
    url = server.route("/get", data, type="application/octet-stream")
    agent.write("a.pdf", data)
    for target in (url, "a.pdf"):
        content = await agent.ok(f"/open {target}")
        assert (
            "(PDF, 2 pages)\n---\n## Page 1\n\nFirst \\[a\\](b)\n\n## Page 2\n\n\\# Second"
            in content
        )
        for block in ("page-2", "page=2"):
            content = await agent.ok(f"/open {target}#{block}")
            assert ("First" in content, "Second" in content) == (False, True)
    await agent.ok(f"/open {url} > copy.pdf")
    assert (agent.workspace / "copy.pdf").read_bytes() == data


async def test_a_pdf_without_text_says_why(agent):
    agent.write("scan.pdf", pdf(""))
    agent.write("torn.pdf", b"%PDF-1.4\n1 0 obj")
    assert "needs OCR" in await agent.ok("/open scan.pdf")
    assert "damaged" in (await agent("/open torn.pdf")).content


async def test_an_archive_is_described_and_can_be_saved(agent, server):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", "text")
    url = server.route("/a.zip", data.getvalue(), type="application/zip")
    content = await agent.ok(f"/open {url}")
    assert "zip" in content.partition("\n")[2].lower()
    assert f"{len(data.getvalue())} B" in content
    assert "PK" not in content
    await agent.ok(re.search(r"/open \S+ > ", content)[0] + "a.zip")
    assert (agent.workspace / "a.zip").read_bytes() == data.getvalue()


@pytest.mark.parametrize(
    ("body", "media", "shown"),
    [
        ("# a <b> *c*", "text/plain", "# a <b> *c*"),
        ("Müller".encode("latin-1"), "text/plain; charset=ISO-8859-1", "Müller"),
        ("<p>Müller".encode("latin-1"), "text/html; charset=ISO-8859-1", "Müller"),
        ({"files": [{"filename": "string.md"}]}, None, "string.md"),
    ],
)
async def test_text_and_data_open_as_themselves(agent, server, body, media, shown):
    url = server.route("/a", body, type=media)
    assert shown in await agent.ok(f"/open {url}")
    await agent.install("app", f"```act.get\nGET {url}\n```\n")
    assert shown in await agent.ok("/tool:app.get")


@pytest.mark.parametrize(
    ("status", "code", "says"),
    [
        (401, "LOAD_ERROR", "rejected.\nnext: /find 127.0.0.1"),
        (403, "LOAD_ERROR", "not help.\nnext: /find WORDS http"),
        (404, "NOT_FOUND", "/find WORDS"),
        (429, "LOAD_ERROR", "retry after 30 s.\nnext: /open http"),
    ],
)
async def test_each_refusal_is_explained_and_not_retried(agent, server, status, code, says):
    headers = {"Retry-After": "30"} if status == 429 else {}
    reply = await agent(f"/open {server.route('/a', status=status, headers=headers)}")
    assert (reply.code, paths(server)) == (code, ["/a"])
    assert says in reply.content


async def test_a_time_out_says_how_to_wait_longer(agent, server):
    over = threading.Event()
    url = server.route("/slow", lambda _: over.wait() and "late")
    await agent.ok("/set {_page_seconds} = 1")
    reply = await agent(f"/open {url}")
    over.set()
    assert "Timed out" in reply.content
    assert reply.content.endswith("next: /set {_page_seconds} = 3")


async def test_a_manifest_shows_its_front_page(agent, server):
    files = [
        {"path": "string.md", "content": "# Tides\n[Ports](ports.md) [Help](doc/help.md)"},
        {"path": "ports.md", "url": server.route("/blobs/7", "Brest", type="text/plain")},
        {"path": "doc/help.md", "content": "Ask us"},
    ]
    url = server.route("/pkg/tides.json", {"files": files, "install_hint": "[Get](act:x) it"})
    content = await agent.ok(f"/open {url}")
    assert "# Tides" in content
    assert "\\[Get\\](act:x) it" in content
    assert f"/install {url}" in content
    assert "Brest" in await agent.ok("/open @ports")
    assert "Ask us" in await agent.ok("/open @help")


async def test_find_ranks_a_sites_lists_without_opening_their_pages(agent, server):
    base = server.url
    server.route("/", '<nav><a href="/prices">Plans and pricing</a></nav><p>Hello', type=HTML)
    server.route(
        "/llms.txt", "- [Limits](/limits.md): How requests are throttled\n- [Keys](/keys.md)"
    )
    server.route("/robots.txt", f"Sitemap: {base}/maps.xml\r\n", type="text/plain")
    index = f"<sitemapindex><sitemap><loc>{base}/one.xml.gz</loc></sitemap></sitemapindex>"
    server.route("/maps.xml", index, type="text/xml")
    listed = "".join(f"<url><loc>{base}{p}</loc></url>" for p in ("/blog/rotating-keys", "/keys/"))
    server.route("/one.xml.gz", gzip.compress(listed.encode()), type="application/gzip")

    assert await agent.ok(f"/find throttling {base}") == (
        "[Limits][@limits] — How requests are throttled\nnext: /open @ID"
    )
    assert sorted(paths(server)) == ["/", "/llms.txt", "/maps.xml", "/one.xml.gz", "/robots.txt"]
    assert (await agent.ok(f"/find price {base}")).startswith("[Plans and pricing][@")
    rows = (await agent.ok(f"/find how to rotate a key {base}")).splitlines()[:-1]
    assert [row.partition("]")[0] for row in rows] == ["[/blog/rotating-keys", "[Keys"]
    assert "Nothing matches" in await agent.ok(f"/find zebra {base}")
    assert set(paths(server)) == {"/"}
    server.route("/limits.md", "60 a minute")
    assert "60 a minute" in await agent.ok("/open @limits")


async def test_find_leads_from_a_term_of_a_manuals_index_to_its_section(agent, server):
    front = '<p><a href="/wal">Max size of a WAL</a> <a href="/terms">Index</a>'
    server.route("/", front, type=HTML)
    index = """<dl><dt>max_wal_senders, <a href="/config#send">Senders</a></dt>
    <dt>max_wal_size, <a href="/config#check">Checkpoints</a></dt>
    <dt>min_age</dt><dd><dl><dt>of a table, <a href="/tables">Tables</a></dt></dl></dd></dl>"""
    server.route("/terms", index, type=HTML)
    for words, section in (("max_wal_size", "Checkpoints"), ("min_age", "Tables")):
        first = (await agent.ok(f"/find {words} {server.url}/")).splitlines()[0]
        assert first.startswith(f"[{words}") and first.endswith(section)


async def test_find_works_on_a_site_without_a_front_page(agent, server):
    server.route("/llms.txt", "- [Limits](/limits.md)")
    assert "[Limits][@limits]" in await agent.ok(f"/find limits {server.url}")


async def test_a_question_about_the_python_manual_takes_two_calls(agent, server):
    if not (front := next(web_docs.DOCUMENTS.glob("python3.*/html/index.html"), None)):
        pytest.skip("python3-doc is not installed")

    def serve(request):
        path = front.parent / (urlsplit(request.path).path[1:] or front.name)
        return path.read_bytes() if path.is_file() else (404, {}, "")

    server.route("*", serve, type=HTML)
    found = await agent.ok(f"/find default size of an lru cache {server.url}/")
    assert "maxsize=128" in await agent.ok(f"/open {shortcut(found, 'lru_cache()')}")


def manual(server):
    def page(path, body):
        return server.route(path, f"<html><body><main>{body}</main></body></html>", type=HTML)

    server.route("/robots.txt", "User-agent: *\nDisallow: /docs/drafts\n")
    links = ("changes.html", "drafts.html", "gone.html", "../shop.html", "delete.html?id=1")
    page("/docs/deep.html", "<h1>Deep</h1><p>Call __init__ with the spring tide.</p>")
    page("/docs/drafts.html", "<p>spring tide</p>")
    page("/shop.html", "<p>spring tide</p>")
    page(
        "/docs/changes.html",
        "<h2>2.0</h2><h3>Fixes</h3><p>None.</p><h2>1.9</h2><h3>Fixes</h3><ul><li><p>The "
        '<a href="deep.html#far-away">spring</a> tide is right.</p><p>Ticket 41</p></li></ul>',
    )
    return page("/docs/", "<h1>Docs</h1>" + "".join(f'<p><a href="{x}">A</a></p>' for x in links))


async def test_grep_goes_on_to_the_pages_below_a_folder(agent, server):
    url = manual(server)
    found = await agent.ok(f"/grep 'spring tide' {url}")
    assert "2 matches in 2 files" in found and f"could not read {url}gone.html" in found
    assert "Searched 3 pages, but not 1 more" in found
    assert "(in 1.9)" in found and "The spring tide is right.\n  Ticket 41" in found
    assert not {"/docs/drafts.html", "/shop.html", "/docs/delete.html?id=1"} & set(paths(server))


async def test_a_site_search_reads_dotted_names_and_names_the_files_that_it_passes(agent, server):
    links = "".join(f'<p><a href="{x}">A</a></p>' for x in ("os.getenv", "v1.2", "a.zip", "a.png"))
    for path, body in (("", links), ("os.getenv", "tide"), ("v1.2", "tide")):
        server.route(f"/docs/{path}", f"<html><body><main>{body}</main></body></html>", type=HTML)
    found = await agent.ok(f"/grep tide {server.url}/docs/")
    assert f"2 matches in 2 files. Searched 3 pages; did not open {server.url}/docs/a.zip." in found


async def test_a_match_on_the_page_itself_ends_the_search_without_r(agent, server):
    url = manual(server)
    assert "this page alone" in await agent.ok(f"/grep 'Docs|Deep' {url}")
    assert "/docs/changes.html" not in paths(server)
    assert "2 matches" in await agent.ok(f"/grep -r 'Docs|Deep' {url}")


async def test_grep_finds_what_a_reader_sees_and_also_addresses(agent, server):
    url = manual(server)
    assert "Call __init__ with" in await agent.ok(f"/grep __init__ {url}deep.html")
    assert "(deep.html#far-away)" in await agent.ok(f"/grep far-away {url}changes.html")
    assert "No matches" in await agent.ok(f"/grep spring {url}changes.html#L1-L4")


async def test_many_matches_on_a_site_are_shown_by_the_page(agent, server):
    for name in ("a", "b"):
        rows = "".join(f"<p>Tide {name}{number}</p>" for number in range(9))
        server.route(f"/{name}.html", f"<main>{rows}</main>", type=HTML)
    url = server.route("/", '<p><a href="a.html">A</a> <a href="b.html">B</a></p>', type=HTML)
    reply = await agent(f"/grep Tide {url}")
    assert "1:Tide b0\n(8 more)" in reply.content and "Tide b8" in reply.data

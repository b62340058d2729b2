import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from string_runtime.site.folder import Folder
from string_runtime.site.pages import page_html
from string_runtime.site.site import Site

HOSTILE = [
    "<script>alert(1)</script>",
    "<img src=x onerror=alert(1)>",
    "[a](javascript:alert(1))",
    "[a](  JaVa&#x09;Script:alert(1))",
    '<a href="data:text/html,x">a</a>',
    "![a](data:image/svg+xml;base64,AA)",
    "<iframe srcdoc=x></iframe><style>*{}</style><base href=//x>",
    '<form action="//x" data-plan="{}"><input type=password name=p><button>a</button></form>',
    '<video src="javascript:alert(1)" onplay=alert(1)><source onerror=alert(1)>',
    'a[^"><b]\n\n[^"><b]: <img alt="</div><script>" src=x> </div>',
    '<div class="footnote-definition" data-note="0-1"><sup data-cites="0-1"></sup>',
    "```console\n$ <script>alert(1)</script>\n<script>\n```",
    "<svg><animate onbegin=alert(1)>",
    "<div title='",
    '<div title="',
    "'>",
    "# <img src=x onerror=alert(1)> `<script>`",
    '```"><script>\n</code><script>\n```',
    "```html\n<script>alert(1)</script>\n```",
    '```act.a\nGET /"onfocus="x\n  v: string "<script>\' onfocus=x" = "</textarea><script>"\n```',
    "```act.a.response\n<script>{v}</script>' onfocus='x\n```",
    "[!nav:m](index.md)\n\n[@x <script>](javascript:alert(1))",
]


@pytest.fixture
def page(write):
    def render(text, name="index.md", **others):
        files = {name: text} | {f"{other}.md": source for other, source in others.items()}
        return LexborHTMLParser(page_html(Site(Folder(write(files))), name))

    return render


def texts(tree, selector):
    return [node.text().strip() for node in tree.css(selector)]


def values(tree, selector, attribute):
    return [node.attrs[attribute] for node in tree.css(selector)]


@settings(max_examples=120)
@given(st.lists(st.sampled_from(HOSTILE), min_size=1, max_size=5))
def test_no_page_can_run_a_script(page, pieces):
    tree = page("---\ntitle: </title><script>\nlang: '\"><script>'\n---\n" + "\n\n".join(pieces))
    assert all(node.attrs["src"].startswith("sfmd-assets/") for node in tree.css("script"))
    assert not tree.css("iframe, style, base, main svg, [type=password], :not(.action) > form")
    for node in tree.css("body *"):
        for name, value in node.attributes.items():
            assert not name.startswith("on")
            if name in ("href", "src", "action"):
                assert not "".join(value.lower().split()).startswith(("javascript:", "data:"))


def test_headings_have_the_addresses_that_agents_use(page):
    tree = page(
        "Café\n===\n\n## Notes\n\n## Notes\n\n> ### _Quoted_ {#own}\n\n<h2>Raw</h2>\n\n"
        "<!-- #part -->\nInside\n<!-- /part -->\n\n[a](#Notes) [b](#part)\n"
    )
    assert values(tree, "article [id]", "id") == ["café", "notes", "notes-2", "own", "part"]
    assert texts(tree, "h1, h3 em, h3") == ["Café", "Quoted", "Quoted"]
    assert values(tree, "article p a", "href") == ["#notes", "#part"]
    assert texts(tree, ".contents a") == ["Notes", "Notes", "Quoted"]


def test_every_kind_of_link_works_and_shows_no_syntax(page):
    tree = page(
        "[!nav:main](menu.md)\n# T\n[@b\xa0Bee](b.md), [again][@b], [ref][r], [menu][@main.b], "
        "[def][@d], https://example.org/a_b.\n[@d]: b.md#x\n\n[r]: b.md\n",
        b="# B",
        menu="- [@b *The* bee](b.md)",
    )
    assert texts(tree, "article p") == ["Bee, again, ref, menu, def, https://example.org/a_b."]
    expected = ["b/", "b/", "b/", "b/", "b/#x", "https://example.org/a_b"]
    assert values(tree, "article p a", "href") == expected
    assert texts(tree, "header nav a") == ["The bee"]


def test_includes_are_expanded_with_their_own_links(page, write):
    write({"parts/a.md": "no\n<!-- #x -->\n[b][r]\n\n[!include:x](a.md)\n<!-- /x -->\n\n[r]: b.md"})
    tree = page("[!include:x](parts/a.md)\n", **{"parts/b": "B"})
    assert values(tree, "article a", "href") == ["parts/b/"]
    assert "includes itself" in tree.css_first(".fault").text()


def test_a_source_folder_is_compiled(page, write):
    write({"index.md.source/top.md": "# Top\n\n```act.go\nGET /go\n```\n"})
    tree = page("[!include:top]()\n")
    assert (texts(tree, "h1"), values(tree, "form", "action")) == (["Top"], ["/go"])


def test_code_is_highlighted_and_stays_exact(page):
    code = '\nif a < b and "&amp;":\n\tpass\n'
    tree = page(f"```python\n{code}```\n\n```nonesuch\n<b>\n```\n\n- [x] done\n")
    assert [node.text() for node in tree.css("pre")] == [code, "<b>\n"]
    assert texts(tree, ".highlight .k") == ["if", "pass"]
    assert "disabled" in tree.css_first("li input").attributes


def test_a_plain_folder_is_navigated_in_its_front_page_s_order(page):
    others = {"README": "# Guide\n[Z](z.md)", "z": "# Zed", "how-to/x": "# Ex"}
    tree = page("No heading.", "first-steps.md", **others)
    assert texts(tree, ".sidebar :is(p, a)") == ["Overview", "Zed", "First steps", "How to", "Ex"]
    assert texts(tree, "h1, [aria-current]") == ["First steps", "First steps"]
    assert values(tree, ".neighbours a", "href") == ["../z/", "../how-to/x/"]


@pytest.mark.parametrize(
    "fence",
    [
        "CLI curl hidden.example",
        "MCP hidden",
        'GET https://hidden.example -H "Authorization: Bearer $KEY"',
        "GET https://hidden.example\n  auth: bearer $KEY",
        "GET javascript:hidden",
    ],
)
def test_an_action_that_needs_a_secret_or_a_shell_has_no_form(page, fence):
    tree = page(f"```act.go\n{fence}\n  q: string (required)\n```\n")
    assert texts(tree, ".agents-only code") == ["/act.go --q <string>"]
    assert not tree.css("form")
    assert "hidden" not in tree.css_first("article").html


def test_parameters_become_fitting_controls(page):
    tree = page(
        '```act.go\nPOST /go\n  n: integer (required, min:1, max:9)\n  size: string (s|m) = "m"\n'
        '  loud: boolean\n  text: string\n  city: string (required) = "$CITY"\n```\n'
    )
    limits = {"min": "1", "max": "9", "step": "1"}
    assert [(node.tag, dict(node.attributes)) for node in tree.css("form [name]")] == [
        ("input", {"type": "number", "name": "n", "required": "", "value": "", **limits}),
        ("select", {"name": "size"}),
        ("input", {"type": "checkbox", "name": "loud", "value": "true"}),
        ("textarea", {"name": "text", "rows": "4"}),
        ("input", {"type": "text", "name": "city", "required": "", "value": ""}),
    ]
    assert "CITY" not in tree.html
    assert json.loads(tree.css_first("form").attrs["data-plan"])["sendsFields"]


def test_line_ends_and_a_byte_order_mark_change_nothing(page):
    text = "---\ntitle: T\n---\n# A {#a}\n\n<!-- #b -->\n[x][r]\n<!-- /b -->\n\n[r]: #a\n\n"
    text += "```py\nx = 1\n```\n\n```act.go\nGET /go\n```\n\n```act.go.response\n- {a}\n```\n"
    for end in ("\r\n", "\r"):
        assert page("\ufeff" + text.replace("\n", end)).html == page(text).html


def test_a_large_site_s_sidebar_keeps_to_what_is_near(page):
    others = {f"{folder}/{number:03}": "text" for folder in "ab" for number in range(100)}
    tree = page("# Here", "a/zzz.md", **others)
    assert texts(tree, ".sidebar a")[:3] == ["Overview", "B", "060"]
    assert len(tree.css(".sidebar a")) < 50


def test_a_menu_may_be_plain_links_under_headings(page):
    menu = "# Menu\n## Small\n- [Wren](a.md)\n- [@j Jay](b.md)\n## Far\n- https://example.org/\n"
    tree = page("[!nav:main](menu.md)\n# T\n[It][@main.wren]", a="", b="", menu=menu)
    shown = ["Small", "Wren", "Jay", "Far", "https://example.org/"]
    assert texts(tree, ".sidebar :is(p, a)") == shown
    assert values(tree, "article p a", "href") == ["a/"]


def test_media_and_generated_files_are_reached_from_any_page(page, write):
    write({"v.webm": "", "p.png": ""})
    tree = page(
        '<video poster="../p.png" onplay="x"><source src="/v.webm"></video>\n\n[x](/llms.txt)\n\n'
        '<img srcset="../p.png 1x, /p.png 2x"> <img srcset="javascript:x">',
        "a/b.md",
    )
    assert tree.css_first("video").attributes == {"poster": "../../p.png", "controls": ""}
    assert values(tree, "source", "src") == ["../../v.webm"]
    assert values(tree, "[srcset]", "srcset") == ["../../p.png 1x, ../../p.png 2x"]
    assert values(tree, "article a", "href") == ["../../llms.txt"]


def test_footnotes_end_the_page_in_the_order_of_citation(page):
    tree = page(
        "[^notes]: Second.\n\nA[^b] b[^notes] c[^b].\n\n[^b]: First.\n\n    More.\n\n## Notes\n\n"
        "[!include:x](other.md)\n",
        other="<!-- #x -->\nd[^b]\n<!-- /x -->\n\n[^b]: The other page's.\n\n[^c]: Not cited.\n",
    )
    notes = tree.css("article > :last-child li")
    words = [" ".join(note.text().replace("\u21a9\ufe0e", "").split()) for note in notes]
    assert words == ["First. More.", "Second.", "The other page's."]
    assert texts(tree, "sup a") == ["1", "2", "1", "3"]
    for citation in tree.css("sup a"):
        note = tree.css_first(f'li[id="{citation.attrs["href"][1:]}"]')
        assert f"#{citation.attrs['id']}" in values(note, "a", "href")


@pytest.mark.parametrize(
    ("language", "code", "typed"),
    [
        ("console", "$ a \\\n  b\n# out\n$ c 'd\ne'\nf", ["a \\", "  b", "c 'd", "e'"]),
        ("sh", "# How\nme@box:~$ for a in b; do\n> c\n> done\nd", ["for a in b; do", "c", "done"]),
        ("", "$ echo it's\nout", ["echo it's"]),
        ("console", "# apt update\nDone", ["apt update"]),
        ("python", ">>> if a:\n...     b\n1", ["if a:", "    b"]),
        ("text", "> /open a.md\n> A quotation", ["/open a.md"]),
        ("sh", "# A comment\necho $ a", []),
    ],
)
def test_a_transcript_marks_what_is_typed(page, language, code, typed):
    tree = page(f"```{language}\n{code}\n```\n")
    assert [node.text() for node in tree.css(".typed")] == typed
    assert tree.css_first("pre").text() == f"{code}\n"


def test_a_link_s_name_is_no_part_of_a_title(page):
    tree = page("# [@a Top](a.md)\n## [@b One](a.md)\n## Two[^1]\n## @me three\n\n[^1]: a b", a="")
    assert texts(tree, "title, .contents a") == ["Top", "One", "Two", "@me three"]
    assert texts(tree, "h1") == ["Top"]


@pytest.mark.parametrize(
    ("language", "direction"),
    [("fa_IR", "rtl"), ("az-Arab", "rtl"), ("ar-Latn", "ltr"), ("fr", "ltr")],
)
def test_a_page_has_the_front_page_s_language(page, language, direction):
    tree = page("Text", "a.md", index=f"---\nlang: {language}\n---\n")
    assert values(tree, "html", "dir") == [direction]

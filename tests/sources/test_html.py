import html

import pyromark
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from benchmarks import web_corpus, web_docs
from string_runtime.formats.html.page import read_html
from string_runtime.sfmd.parse import parse


def page(markup, charset=""):
    data = markup if isinstance(markup, bytes) else markup.encode()
    return read_html(data, "http://site.test/docs/a.html", charset)


def markdown(markup, charset=""):
    return page(markup, charset).markdown.decode().removesuffix("\n")


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        (
            "<table><tr><th colspan=2>Size<th>Cost<tr><td>S<td><p>a|b</p><td>7</table>",
            "| Size | | Cost |\n| --- | --- | --- |\n| S | a\\|b | 7 |",
        ),
        (
            "<table><caption>C</caption><tr><th>A<th>B<tr><td rowspan=2>x<td>1<br>2<tr><td>3",
            "C\n\n| A | B |\n| --- | --- |\n| x | 1 2 |\n| | 3 |",
        ),
        (
            "<table><tr><th>Use<tr><td><pre>a -- b\nc</pre></table>",
            "| Use |\n| --- |\n| `a -- b`<br>`c` |",
        ),
        ("<table><tr><td><h2>T</h2><p>a<td>b</table>", "## T\n\na\n\nb"),
        (
            '<pre><code class="language-py"><span>if</span><span> </span>ok:\n'
            "<span>    </span>go()</code></pre>",
            "```py\nif ok:\n    go()\n```",
        ),
        ('<pre><code class="language-act.x">CLI id</code></pre>', "```\nCLI id\n```"),
        ('<code class="language-act.x">CLI id</code>', "`CLI id`"),
        ("<pre>```\n\n\n\nx</pre>", "````\n```\n\n\n\nx\n````"),
        (
            "<pre><button>Copy</button><div><span class=lineno>1</span>a</div><div>b<br>c</div>",
            "```\na\nb\nc\n```",
        ),
        ("<table><tr><td><pre>1\n2</pre><td><pre>a\nb</pre></table>", "```\na\nb\n```"),
        (
            "<ol start=9><li>a<li>b<pre>x\n y</pre><ul><li>c</ul></ol>",
            "9. a\n10. b\n\n    ```\n    x\n     y\n    ```\n    - c",
        ),
        ("<blockquote><p>a<p>b<br>c</blockquote>d", "> a\n>\n> b\n> c\n\nd"),
        ("<p><b>a </b>b <i>c</i> <del>d</del> 10<sup>3</sup>", "**a** b *c* ~~d~~ 10^3"),
        (
            "<p>snake_case, 2 * 3 &lt; 7, a-b (3.5) &amp; C#",
            "snake_case, 2 * 3 < 7, a-b (3.5) & C#",
        ),
        (
            "<span>By</span><span class=a>Ann</span> <span>in</span><span class=a>line",
            "By Ann inline",
        ),
        ('See <a href="/x"><div class="icon"></div>this</a>', "See\n\n[this](/x)"),
        ("<table><tr><th>A<tr><td>b<div hidden>c</div>", "| A |\n| --- |\n| b |"),
        ('<a href="b c(1).html">B</a>', "[B](b%20c(1).html)"),
        ('<base href="/v2/"><a href="b">B</a>', "[B](http://site.test/v2/b)"),
        ('<a href="/x"><div><h3>T</h3><p>text</p></div></a>', "### [T](/x)\n\ntext"),
        ('<code><a href="/s">str</a>()</code>', "[`str`](/s)`()`"),
        ('<h2>T<a href="#t">¶</a></h2>', "## T"),
        ('<a href="javascript:x()">a</a> <a href="act:x">b</a> <a href="file:///c">c</a>', "a b c"),
        ('Hi!<a href="/x">@home</a> <a href="/y">!nav:a</a>', "Hi\\![\\@home](/x) [\\!nav:a](/y)"),
        ('<img src=a.png alt="A chart"><img src=b.png>', "![A chart](a.png)"),
        ('<p>a<span hidden>b</span><p style="display: none">c<p>d<script>e</script>', "a\n\nd"),
        ("<p>a<div role=tabpanel hidden>b</div>", "a\n\nb"),
        ("<title>T</title><form><p>Inside</p></form>", "# T\n\nInside"),
        ('<math alttext="x^2"><mi>x</mi></math>', "`x^2`"),
    ],
)
def test_markup_becomes_markdown(markup, expected):
    assert markdown(markup) == expected


@pytest.mark.parametrize(
    ("data", "charset"),
    [
        ("<p>café “x”".encode(), ""),
        ("<p>café “x”".encode("cp1252"), ""),
        ('<meta charset="iso-8859-1"><p>café “x”'.encode("cp1252"), ""),
        ('<meta charset="utf-8"><p>café “x”'.encode("cp1252"), "ISO-8859-1"),
        ("<p>café “x”".encode("utf-8-sig"), "iso-8859-1"),
        ("<p>café “x”".encode("utf-16"), ""),
        ("<P>\r\ncafé\r\n“x”</P>\r\n".encode(), "no-such-charset"),
    ],
)
def test_bytes_are_read_as_a_browser_reads_them(data, charset):
    assert markdown(data, charset) == "café “x”"


@pytest.mark.parametrize("depth", [1500, 30_000])
def test_deep_nesting_loses_no_text(depth):
    text = markdown("<p>top</p>" + "<div>" * depth + "deep" + "</div>" * depth + "<p>end")
    assert text.split() == ["top", "deep", "end"]


def test_a_plain_page_loses_only_what_is_marked():
    shown = page(
        "<header><a href=/>Home</a></header><nav><a href=/n>Menu</a></nav>"
        '<div class="has-sidebar"><h1>Title</h1><p>One.</p><ul><li><a href=/a>A</a></ul>'
        '<section id="navigation"><h2>Navigation</h2><p>Two.</p></section>'
        '<aside class="note">Three.</aside><div class="cookie-banner">Accept</div></div>'
        "<aside>Ads</aside><footer>Legal</footer>"
    )
    assert shown.markdown.decode() == (
        "# Title\n\nOne.\n\n- [A](/a)\n\n## Navigation\n\nTwo.\n\nThree.\n"
    )
    assert shown.aside == "[Home](/)\n\n[Menu](/n)\n\nAccept\n\nAds\n\nLegal\n"


@pytest.mark.parametrize("styles", [0, 60])
@pytest.mark.parametrize("name", ["", "post", "comment"])
def test_a_forum_keeps_every_post(styles, name):
    menu = "".join(f'<li class="m{n}"><a href="/{n}">Board {n}</a></li>' for n in range(styles))
    posts = "".join(
        f'<article class="{name}"><h3>User {n}</h3><p>Reply number {n} explains at some length how'
        " the pump was taken apart, cleaned and put together again.</p></article>"
        for n in range(10)
    )
    text = markdown(f"<nav><ul>{menu}</ul></nav><h1>Pump</h1>{posts}<footer>Legal</footer>")
    assert [n for n in range(10) if f"Reply number {n}" in text] == list(range(10))
    assert "Board" not in text


def test_a_page_that_hides_all_its_text_is_shown():
    story = (
        "<p>A sentence that is long enough to count as the prose of this page, and then some.</p>"
    )
    assert "A sentence" in markdown(f"<p>Menu</p><div hidden>{story * 30}</div>")


_PIECES = [
    *"[]()<>`*_~#!@|\\&-+=:{} \n\t",
    *("```", "~~~", "1. ", "act.x", "[a](b)", "[a]: b", "<b>", "<!-- #a -->", "&amp;", "---", "x"),
]
_TEXT = st.lists(st.sampled_from(_PIECES), max_size=6).map("".join).map(html.escape)
_TAGS = ("p", "b", "i", "s", "code", "span", "h2", "li", "ul", "ol start=7", "blockquote", "div")


def _element(inner):
    tags = st.sampled_from([*_TAGS, "pre", "a href=/ok", "table><tr><th>h<td", "br"])
    return st.builds(
        lambda tag, parts: f"<{tag}>{''.join(parts)}</{tag.replace('>', ' ').split()[0]}>",
        tags,
        st.lists(inner, max_size=4),
    )


@settings(max_examples=400)
@given(st.lists(st.recursive(_TEXT, _element, max_leaves=10), max_size=4).map("".join))
def test_text_never_becomes_markup(markup):
    text = page(markup).markdown
    document = parse(text)
    assert not (document.actions or document.directives or document.shortcuts or document.hidden)
    assert {link.target for link in document.links} <= {"/ok"}
    options = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_STRIKETHROUGH
    rendered = pyromark.html(text.decode(), options=options)
    before, after = LexborHTMLParser(markup), LexborHTMLParser(rendered)
    assert "<!--" not in rendered
    assert not after.css("img, hr, h1, h3, h4")
    for tag in ("a", "pre", "table", "blockquote", "h2", "li"):
        assert before.css(tag) or not after.css(tag)
    assert after.body.text().count("x") == before.body.text().count("x")


def test_main_content_of_real_pages(corpus):
    scores = [
        web_corpus.score(read_html(sample.html, sample.url).markdown.decode(), sample.expected)
        for sample in web_corpus.samples()
    ]
    f1, _, recall = web_corpus.mean(scores)
    assert f1 >= 0.87
    assert recall >= 0.93


@pytest.mark.parametrize("manual", web_docs.MANUALS)
def test_documentation_keeps_its_code_rows_and_links(manual):
    if not (paths := list(web_docs.pages_of(manual))[::12]):
        pytest.skip(f"{manual} is not installed")
    for kind in zip(*(web_docs.survivors(manual, path) for path in paths), strict=True):
        total = sum(had.total() for had, _ in kind)
        assert sum(lost.total() for _, lost in kind) <= 0.03 * total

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


HALF = "<mfrac><mn>1</mn><mn>2</mn></mfrac>"
TEX = '<annotation encoding="application/x-tex">\\frac12</annotation>'
STACK = '<span class="vlist-t"><span class="vlist-r"><span class="vlist">{}</span></span></span>'
MEANINGS = {
    f"<math><mn>2</mn>{HALF}</math>": "`2 1/2`",
    "<math><msup><mn>10</mn><mn>3</mn></msup><mo>+</mo><msqrt><mn>2</mn></msqrt></math>": (
        "`10^3+√2`"
    ),
    "<math><mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><mrow><mn>2</mn><mi>b</mi></mrow>": (
        "`(a+1)/(2b)`"
    ),
    f"<math><msup>{HALF}<mi>n</mi></msup><mroot><mi>x</mi><mn>3</mn></mroot>": "`(1/2)^n x^(1/3)`",
    "<math><munderover><mo>∑</mo><mi>i</mi><mi>n</mi></munderover><mi>x</mi>": "`∑_i^n x`",
    "<math><mtable><mtr><mtd>1</mtd><mtd>2</mtd></mtr><mtr><mtd>3</mtd><mtd>4": "`[1, 2; 3, 4]`",
    f'<span class="katex"><math><semantics>{HALF}{TEX}</semantics></math><span>21': "`\\frac12`",
    '<span class="katex"><span aria-hidden="true"><span class="mfrac">'
    + STACK.format("<span>2</span><span></span><span>1</span>"): "`1/2`",
    '<span class="katex">10<span class="msupsub">' + STACK.format("<span>3</span>"): "`10^3`",
    '<span class="MathJax_Preview">x2</span><script type="math/tex">x^2</script>': "`x^2`",
    f"<mjx-container><mjx-math>12</mjx-math><mjx-assistive-mml><math>{HALF}": "`1/2`",
    '<span class="mwe-math-element"><span style="display:none">'
    '<math alttext="{\\displaystyle x}"></math></span><img aria-hidden="true" alt="x">': "`x`",
    "H<sub>2</sub>O, x<sub>i</sub>, 2<sup><i>n</i>+1</sup>, a<sup>2</sup>b, 1<sup>st</sup>": (
        "H₂O, x_i, 2^(n+1), a^(2)b, 1st"
    ),
    "<ul><li><input type=checkbox checked>a<li><input type=checkbox>b": "- [x] a\n- [ ] b",
    "<input type=checkbox><p><span role=switch aria-checked=true>Dark</span>": "[x] Dark",
    "Size <select><option>S<option selected>M</select><input value=2>": (
        "Size [ selected: M ] [ 2 ]"
    ),
    "A<input type=password value=b><input type=hidden value=c>": "A",
    "<table><tr><th><button>A</button><th>B<th>C<th>D<tr><td><svg aria-label=Yes></svg>"
    '<td><i title=No></i><td><svg><title>Beta</title></svg> 2<td><i class="fa fa-check"></i>': (
        "| A | B | C | D |\n| --- | --- | --- | --- |\n| Yes | No | Beta 2 | ✓ |"
    ),
    'A <span role=img aria-label="4 of 5">★★★★★</span>': "A 4 of 5",
    "<button role=switch aria-checked=false aria-label=Dark></button>": "[ ] Dark",
    "<h3>A</h3><div class=note><h3>Note</h3><p>b</div><p>c": "### A\n\nNote\n\nb\n\nc",
    "<ol reversed><li>a<li>b<li>c": "3. a\n2. b\n1. c",
    "<ol start=0><li>a<li value=7>b<li>c": "0. a\n7. b\n8. c",
    "<ol type=I start=4><li>a<ol type=a><li>b</ol><li>c": "- IV. a\n  - a. b\n- V. c",
    '<span style="text-decoration: line-through">$9</span> <ins>$7</ins>': "~~$9~~ ++$7++",
    "<del><p>a<br>b</p><p>c</p></del><p class=line-through>d<p>e": (
        "~~a~~\n~~b~~\n\n~~c~~\n\n~~d~~\n\ne"
    ),
    "<div role=heading aria-level=3>T</div><div role=list><span role=listitem>a</span>"
    "<span role=listitem>b": "### T\n\n- a\n- b",
    "<div role=table><div role=row><b role=columnheader>A</b><b role=columnheader>B</b></div>"
    "<div role=rowgroup><div role=row><b role=cell>1</b><b role=cell>2": (
        "| A | B |\n| --- | --- |\n| 1 | 2 |"
    ),
    "<div role=grid><p>Note</p><div role=row><p role=cell>1": "Note\n\n1",
    "<q>a</q> <ruby>漢<rp>(</rp><rt>kan</rt><rp>)</rp></ruby>": "“a” 漢(kan)",
}


@pytest.mark.parametrize("markup", MEANINGS)
def test_what_markup_means_is_kept(markup):
    assert markdown(markup) == MEANINGS[markup]


def test_streamed_parts_take_the_place_of_their_fallbacks():
    streamed = page(
        '<main><h1>Tides</h1><!--$?--><template id="B:0"></template><p>Loading…</p><!--/$-->'
        "<p>End.</p></main><footer>Legal</footer>"
        '<div hidden id="S:0"><p>First.</p><template id="P:1"></template><p>Third.</p></div>'
        '<div hidden id="S:1"><p>Second.</p></div><script>$RC("B:0","S:0")</script>'
    )
    assert streamed.markdown == b"# Tides\n\nFirst.\n\nSecond.\n\nThird.\n\nEnd.\n"
    assert not streamed.scripted


def test_an_article_that_follows_an_empty_main_hidden_is_shown():
    article = f"<p>{'The tide turns twice a day. ' * 80}</p>"
    late = page(f"<main>Loading…</main><div hidden>{article}</div><script></script>")
    assert b"The tide turns" in late.markdown
    assert not late.scripted

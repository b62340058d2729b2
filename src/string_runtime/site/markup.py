"""Makes HTML: from the templates that every site shares, and from an author's Markdown.

HTML from Markdown can run nothing: raw HTML passes an allow-list, and code is highlighted.
Patterns that are applied after sanitising each hold a whole quoted attribute. The serialiser
escapes quotes inside attributes and `<` inside text, so such a pattern matches only a real element.
"""

import html
import re
from collections.abc import Callable
from pathlib import Path

import jinja2
import nh3
import pygments
import pyromark
from pygments.formatters.html import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from string_runtime.site.folder import ASSETS

_HERE = Path(__file__).parent
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)

_OPTIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_FOOTNOTES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
    | pyromark.Options.ENABLE_GFM
)
_TAGS = (nh3.ALLOWED_TAGS | {"input", "tfoot", "section"}) - {"map", "area", "nav", "header"}
_MORE_ATTRIBUTES = {
    "*": {"id", "class", "title", "lang", "dir", "align"},
    "a": {"name"},
    "details": {"open"},
    "input": {"checked"},
    "td": {"style"},
    "th": {"style"},
}
_ATTRIBUTES = {
    tag: nh3.ALLOWED_ATTRIBUTES.get(tag, set()) | _MORE_ATTRIBUTES.get(tag, set())
    for tag in (*nh3.ALLOWED_ATTRIBUTES, *_MORE_ATTRIBUTES)
}
_SCHEMES = {"http", "https", "mailto", "tel", "act", "data"}
_CLASS = re.compile(r"(?:language|markdown-alert|footnote)-[\w+#.-]+")
_INLINE_IMAGE = re.compile(r"data:image/(?:png|jpeg|gif|webp|avif);")
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):", re.IGNORECASE)
_CODE = re.compile(r'<pre><code class="language-([\w+#.-]+)">([^<]*)</code></pre>')
_LEXERS = {"sfmd": "markdown", "jsonc": "json", "jsonl": "json"}
_LONGEST_HIGHLIGHTED = 100_000


def render(template: str, /, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def assets() -> dict[str, Path]:
    return {f"{ASSETS}/{path.name}": path for path in (_HERE / "assets").glob("[!.]*")}


def to_html(markdown: str, address: Callable[[str], str]) -> str:
    """`address` gives what to write for the target of each link and image."""

    def attribute(tag: str, name: str, value: str) -> str | None:
        if name == "class":
            return value if _CLASS.fullmatch(value) else None
        if name not in ("href", "src"):
            return value
        target = re.sub(r"[\x00-\x1f]", "", value).strip()
        scheme = found[1].lower() if (found := _SCHEME.match(target)) else ""
        if scheme == "data":
            return target if tag == "img" and _INLINE_IMAGE.match(target) else None
        return address(target) if not scheme or scheme in _SCHEMES else None

    clean = nh3.clean(
        pyromark.html(markdown, options=_OPTIONS),
        tags=_TAGS,
        attributes=_ATTRIBUTES,
        attribute_filter=attribute,
        set_tag_attribute_values={"input": {"type": "checkbox"}, "img": {"loading": "lazy"}},
        filter_style_properties={"text-align"},
        url_schemes=_SCHEMES,
        link_rel=None,
    )
    return _CODE.sub(_highlight, clean.replace(' type="checkbox">', ' type="checkbox" disabled>'))


def _highlight(block: re.Match[str]) -> str:
    language, code = block.groups()
    try:
        lexer = get_lexer_by_name(_LEXERS.get(language, language), stripnl=False)
    except ClassNotFound:
        return block[0]
    if len(code) <= _LONGEST_HIGHLIGHTED:
        code = pygments.highlight(html.unescape(code), lexer, HtmlFormatter(nowrap=True))
    return f'<pre class="highlight"><code class="language-{language}">{code}</code></pre>'

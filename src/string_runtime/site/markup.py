"""Makes HTML: from the templates that every site shares, and from an author's Markdown.

HTML from Markdown can run nothing: raw HTML passes an allow-list.
Patterns that are applied after sanitising each hold a whole quoted attribute. The serialiser
escapes quotes inside attributes and `<` inside text, so such a pattern matches only a real element.
"""

import base64
import hashlib
import re
from collections.abc import Callable
from pathlib import Path

import jinja2
import nh3
import pyromark

from string_runtime.sfmd.raw_html import ADDRESS_ATTRIBUTES, SRCSET_ITEM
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
_MEDIA = {"video", "audio", "picture", "source", "track"}
_TAGS = (nh3.ALLOWED_TAGS | _MEDIA | {"input", "tfoot", "section"}) - {
    "map",
    "area",
    "nav",
    "header",
}
# These are dropped too, but what they hold is shown much as it was meant.
_WRAPPERS = {"nav", "header", "main", "font", "big", "address", "label", "nobr", "noscript"}
_PLAYER = {"src", "loop", "muted", "preload"}
_MORE_ATTRIBUTES = {
    "*": {"id", "class", "title", "lang", "dir", "align"},
    "a": {"name"},
    "audio": _PLAYER,
    "video": _PLAYER | {"poster", "width", "height", "autoplay", "playsinline"},
    "source": {"src", "srcset", "sizes", "type", "media"},
    "track": {"src", "kind", "srclang", "label", "default"},
    "img": {"srcset", "sizes"},
    "details": {"open"},
    "input": {"checked"},
    "td": {"style"},
    "th": {"style"},
}
_ATTRIBUTES = {
    tag: nh3.ALLOWED_ATTRIBUTES.get(tag, set()) | _MORE_ATTRIBUTES.get(tag, set())
    for tag in (*nh3.ALLOWED_ATTRIBUTES, *_MORE_ATTRIBUTES)
}
_FORCED_ATTRIBUTES = {
    "input": {"type": "checkbox"},
    "img": {"loading": "lazy"},
    "video": {"controls": ""},
    "audio": {"controls": ""},
}
_SCHEMES = {"http", "https", "mailto", "tel", "act", "data"}
_CLASS = re.compile(r"(?:language|markdown-alert|footnote)-[\w+#.-]+")
_INLINE_IMAGE = re.compile(r"data:image/(?:png|jpeg|gif|webp|avif);")
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):", re.IGNORECASE)


def render(template: str, /, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def assets() -> dict[str, Path]:
    return {f"{ASSETS}/{path.name}": path for path in (_HERE / "assets").glob("[!.]*")}


def standalone_assets() -> dict[str, str]:
    """What a page holds itself when it does not know its address, and so cannot link to it."""
    styles = [(_HERE / "assets" / name).read_text("utf-8") for name in ("layout.css", "prose.css")]
    script = (_HERE / "templates/missing.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return {"style": "".join(styles), "script": script, "digest": digest}


def to_html(markdown: str, address: Callable[[str], str]) -> str:
    """`address` gives what to write for the target of each link and image."""

    def attribute(tag: str, name: str, value: str) -> str | None:
        if name == "class":
            return value if _CLASS.fullmatch(value) else None
        if name == "srcset":
            if not all(is_allowed_address(item[1]) for item in SRCSET_ITEM.finditer(value)):
                return None
            return SRCSET_ITEM.sub(lambda item: address(item[1]) + item[2], value)
        if name not in ADDRESS_ATTRIBUTES:
            return value
        target = re.sub(r"[\x00-\x1f]", "", value).strip()
        if not is_allowed_address(target) or (target.lower().startswith("data:") and tag != "img"):
            return None
        return address(target)

    clean = nh3.clean(
        pyromark.html(markdown, options=_OPTIONS),
        tags=_TAGS,
        attributes=_ATTRIBUTES,
        attribute_filter=attribute,
        set_tag_attribute_values=_FORCED_ATTRIBUTES,
        filter_style_properties={"text-align"},
        url_schemes=_SCHEMES,
        link_rel=None,
    )
    return clean.replace(' type="checkbox">', ' type="checkbox" disabled>')


def is_allowed_element(tag: str) -> bool:
    return tag in _TAGS or tag in _WRAPPERS


def is_allowed_address(target: str) -> bool:
    scheme = _SCHEME.match(target)
    if scheme and scheme[1].lower() == "data":
        return _INLINE_IMAGE.match(target) is not None
    return not scheme or scheme[1].lower() in _SCHEMES

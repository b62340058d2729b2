"""Code samples: their exact text and their language."""

import re

from selectolax.lexbor import LexborNode

_LANGUAGE = re.compile(r"(?:^|\s)(?:language-|lang-|highlight-(?:source-)?|brush: ?)([^\s;]+)")
# No dot, so that a sample can never be tagged as an action or a template.
_NAME = re.compile(r"[A-Za-z0-9+#_-]{1,24}")
_UNNAMED = frozenset({"default", "none", "text", "plain", "plaintext", "undefined"})
_NOT_CODE = (
    "button, script, style, svg, [hidden], .linenos, .lineno, .line-number, .linenumber, .gutter"
)
_INDENT = re.compile("^[ \xa0]+", re.MULTILINE)
_MARKUP = re.compile(r"<(?:br|div|p|li|tr|button|script|style|svg)\b| hidden|line-?n|gutter")


def code_text(pre: LexborNode) -> str:
    """Highlighters add line numbers and buttons, and may end lines with elements."""
    if _MARKUP.search(pre.inner_html or ""):
        for extra in reversed(pre.css(_NOT_CODE)):
            if extra.mem_id != pre.mem_id:
                extra.decompose(recursive=False)
        for line_break in pre.css("br"):
            line_break.replace_with("\n")
        for row in reversed(pre.css("div, p, li, tr")):
            following = row.next
            ended = following and following.is_text_node and following.text().startswith("\n")
            if not ended and not row.text().endswith("\n"):
                row.insert_after("\n")
    text = pre.text().replace("\r\n", "\n").replace("\r", "\n")
    if "\xa0" in text:
        text = _INDENT.sub(lambda indent: " " * len(indent[0]), text)
    return text.lstrip("\n").rstrip()


def is_gutter(code: str) -> bool:
    """Line numbers, set beside a sample as a block of their own."""
    numbers = code.split(maxsplit=10_000)
    return bool(numbers) and all(word == str(n) for n, word in enumerate(numbers, 1))


def language_of(pre: LexborNode) -> str:
    outer = pre.parent
    for node in (next(pre.iter(), None), pre, outer, outer and outer.parent):
        attributes = node.attributes if node else {}
        named = _LANGUAGE.search(attributes.get("class") or "")
        name = named[1] if named else attributes.get("data-lang") or attributes.get("data-language")
        if name:
            return name if _NAME.fullmatch(name) and name not in _UNNAMED else ""
    return ""

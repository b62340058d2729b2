"""Mathematics as one line: the author's TeX if the page has it, and else `1/2`, `x^2`, `√2`.

KaTeX, MathJax and MediaWiki give each formula several times, for the eye and for screen readers.
"""

import re
from collections.abc import Sequence

import stringzilla
from selectolax.lexbor import LexborNode

_TEX_SCRIPT = 'script[type^="math/"]'
# MathJax 2 puts these before the script that holds a formula's source.
_DRAWN = ".MathJax, .MathJax_Preview, .MathJax_Display, .MathJax_SVG, .MathJax_CHTML, .mjx-chtml"
_FORMULAS = f"math, .katex, mjx-container, .mwe-math-element, {_TEX_SCRIPT}, {_DRAWN}"
_SIGNS = (b"<math", b"<MATH", b"katex", b"<mjx-", b"math/", b"mwe-math", b"\0")
_SOURCES = ("alttext", "data-latex", "data-tex", "aria-label")
_UNREAD = "(formula)"
_DEEPEST = 100

_STYLE = re.compile(r"\{\\(?:display|text)style\s(.*)\}", re.DOTALL)
_ATOM = re.compile(r"\d+(?:\.\d+)?|.|\([^()]*\)")
_NAME = re.compile(r"[^\W\d]+")
_TOKENS = frozenset({"mi", "mn", "mo", "mtext", "ms"})
_SILENT = frozenset({"annotation", "annotation-xml", "mphantom", "none", "mprescripts"})
_SCRIPTS = {
    "msup": "^",
    "msub": "_",
    "msubsup": "_^",
    "mover": "^",
    "munder": "_",
    "munderover": "_^",
}
# Function application, times, comma and plus, which are not drawn, and a space of no width.
_INVISIBLE = str.maketrans("\u2061\u2062\u2063\u2064", "  ,+", "\u200b")


def formulas_in(body: LexborNode, page: bytes) -> dict[int, str]:
    """The text for each element that is a formula, by `mem_id`. A mere copy of one has none."""
    # Most pages have none, which their bytes tell sooner than their tree. UTF-16 has NULs.
    if not any(stringzilla.contains(page, sign) for sign in _SIGNS):
        return {}
    found = {}
    nodes = body.css(_FORMULAS)
    has_scripts = any(node.tag == "script" for node in nodes)
    for node in nodes:
        is_drawn = "mathjax" in _classes(node).lower() or "mjx-chtml" in _classes(node)
        if is_drawn and node.tag not in ("mjx-container", "math"):
            if has_scripts:
                found[node.mem_id] = ""
        else:
            found[node.mem_id] = " ".join(_formula(node).translate(_INVISIBLE).split())
    return found


def _formula(node: LexborNode) -> str:
    if node.tag == "script":
        return node.text()
    math = node.css_first("math")
    for each in (math, node, node.css_first("[data-latex]")):
        given = each.attributes if each else {}
        source = next(filter(None, map(given.get, _SOURCES)), "").strip()
        if source:
            styled = _STYLE.fullmatch(source)
            return styled[1] if styled else source
    if math:
        tex = math.css_first('annotation[encoding*="tex" i]:not([encoding^="text/" i])')
        return tex.text() if tex else _mathml(math, 0)
    if picture := node.css_first("img[alt]"):
        return picture.attributes["alt"] or _UNREAD
    if node.tag == "mjx-container":
        return _UNREAD
    return _katex(node, 0)


def _mathml(node: LexborNode, depth: int) -> str:
    tag = node.tag or ""
    if tag in _SILENT:
        return ""
    if tag == "mspace":
        return " "
    if tag == "mtext":
        return f" {node.text()} "
    children = [child for child in node.iter() if child.is_element_node]
    if tag in _TOKENS or not children or depth > _DEEPEST:
        return node.text().strip()
    parts = [_mathml(child, depth + 1) for child in children]
    if tag in _SCRIPTS and len(parts) == len(_SCRIPTS[tag]) + 1:
        return _scripted(parts[0], _SCRIPTS[tag], parts[1:])
    if tag == "mmultiscripts":
        return _multiscripts(children, parts)
    return _laid_out(node, parts)


def _laid_out(node: LexborNode, parts: list[str]) -> str:
    given = node.attributes
    match node.tag, parts:
        case "mfrac", [above, below] if re.fullmatch(r"0[a-z]*", given.get("linethickness") or ""):
            return f"{above} choose {below}"
        case "mfrac", [above, below]:
            return _fraction(above, below)
        case "msqrt", _:
            return f"√{_grouped(_row(parts))} "
        case "mroot", [base, index]:
            return f"{_grouped(base)}^(1/{_grouped(index)})"
        case "mfenced", _:
            separator = (given.get("separators", ",") or " ").strip()[:1]
            inner = f"{separator} ".join(parts)
            return f"{given.get('open', '(') or ''}{inner}{given.get('close', ')') or ''}"
        case "menclose", _ if "strike" in (given.get("notation") or ""):
            return f"cancel({_row(parts)})"
        case "mtable", _:
            return f"[{'; '.join(parts)}]"
        case "mtr" | "mlabeledtr", _:
            return ", ".join(map(str.strip, parts))
        case "semantics" | "maction", _:
            return parts[0]
    return _row(parts)


def _multiscripts(children: Sequence[LexborNode], parts: Sequence[str]) -> str:
    """Pairs of a lower and an upper script: those after the base, then those before it."""
    tags = [child.tag for child in children]
    split = tags.index("mprescripts") if "mprescripts" in tags else len(tags)
    before = _scripted("", "_^" * len(parts), parts[split + 1 :])
    return before + _scripted(parts[0], "_^" * len(parts), parts[1:split])


def _katex(node: LexborNode, depth: int) -> str:
    """What KaTeX drew, when that is all there is. It stacks things from the bottom up."""
    if node.is_text_node or depth > _DEEPEST:
        return node.text()
    classes = _classes(node).split()
    stack = node.css_first(".vlist") if {"mfrac", "msupsub", "op-limits"} & {*classes} else None
    if stack:
        levels = [_katex(level, depth + 1).strip("\u200b ") for level in stack.iter()]
        match list(filter(None, levels)):
            case [below, above] if "mfrac" in classes:
                return _fraction(above, below)
            case [below, base, above]:
                return _scripted(base, "_^", [below, above])
            case [below, base] if "op-limits" in classes:
                return _scripted(base, "_", [below])
            case [below, above]:
                return _scripted("", "_^", [below, above])
            case [script]:
                # Only a stack that reaches under the line has a second row.
                is_lower = stack.parent and "vlist-t2" in _classes(stack.parent)
                return _scripted("", "_" if is_lower else "^", [script])
    text = _row([_katex(child, depth + 1) for child in node.iter(include_text=True)])
    text = text.replace("\u200b", "")
    return f"√{_grouped(text)} " if "sqrt" in classes else text


def _classes(node: LexborNode) -> str:
    return node.attributes.get("class") or ""


def _fraction(above: str, below: str) -> str:
    """The spaces keep `2 1/2` from reading as `21/2`."""
    return f" {_grouped(above)}/{_grouped(below)} "


def _scripted(base: str, marks: str, scripts: Sequence[str]) -> str:
    base = base.strip()
    if base and not _NAME.fullmatch(base):
        base = _grouped(base)
    pairs = zip(marks, scripts, strict=False)
    return base + "".join(mark + _grouped(script) for mark, script in pairs if script) + " "


def _row(parts: Sequence[str]) -> str:
    """A space stays only where two things would otherwise run together."""
    return re.sub(r" +(?=[-+=,)<>])|(?<=[-+=(<>]) +", "", "".join(parts))


def _grouped(text: str) -> str:
    text = text.strip()
    return text if _ATOM.fullmatch(text) else f"({text})"

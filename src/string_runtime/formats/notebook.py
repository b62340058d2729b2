"""A Jupyter notebook as Markdown: its cells in order, each with its outputs, and no base64."""

import json
import re
from collections.abc import Iterator
from typing import Any

from string_runtime.body import Body
from string_runtime.formats import inert
from string_runtime.formats.source import Source
from string_runtime.formats.terminal import clean
from string_runtime.phrases import counted
from string_runtime.sfmd.parse import parse

_EMBEDDED = re.compile(r"(data:[\w/+.-]{1,80};base64,)[A-Za-z0-9+/=\n]{40,}")
_LANGUAGE = re.compile(r"[\w+#-]{1,30}")
# What an object prints as when its real content is in another form.
_PLACEHOLDER = re.compile(r"<[\w.]+(?: object)?(?: at 0x\w+)?>")
_MAY_STAY_OPEN = re.compile(r"```|~~~|<")
_PROBE = b"\n\n# end"
# Version 3 of the format has short names for media types, beside an output's other fields.
_OLD_NAMES = {"text": "text/plain", "html": "text/html", "latex": "text/latex"}
_OLD_NAMES |= {"png": "image/png", "jpeg": "image/jpeg", "svg": "image/svg+xml"}


def convert(source: Source) -> Source:
    """One that is malformed, as after a bad merge, stays text so that it can be mended."""
    try:
        sections = list(_sections(json.loads(source.body.read())))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return source._replace(media="", note="not a valid notebook, so shown as text")
    markdown = bytearray()
    anchors = []
    for number, section in enumerate(sections, 1):
        start = len(markdown)
        markdown += _EMBEDDED.sub(r"\1…", section).encode(errors="replace") + b"\n"
        anchors.append((f"cell-{number}", start, len(markdown)))
        markdown += b"\n"
    note = f"notebook, {counted(len(sections), 'cell')}"
    return source.converted(bytes(markdown[:-1]), note)._replace(anchors=tuple(anchors))


def _sections(notebook: dict[str, Any]) -> Iterator[str]:
    """Cells of code are headings of the lowest level, so the notebook's own headings hold them."""
    about = notebook.get("metadata", {})
    language = about.get("language_info", {}).get("name") or ""
    if not _LANGUAGE.fullmatch(language):
        language = ""
    if "worksheets" in notebook:
        cells = [cell for sheet in notebook["worksheets"] for cell in sheet["cells"]]
    else:
        cells = notebook["cells"]
    for number, cell in enumerate(cells, 1):
        text = _text(cell.get("source") or cell.get("input"))
        heading = f"###### Cell {number}"
        match cell["cell_type"]:
            case "markdown" if _closes(text):
                yield text
            case "heading":
                yield f"{'#' * min(cell.get('level', 1), 6)} {inert.plain_line(text)}"
            case "code":
                outputs = (block for each in cell.get("outputs", ()) for block in _output(each))
                yield "\n".join([heading, inert.fence(text, language), *outputs])
            case _:
                yield f"{heading}\n{inert.fence(text, '')}"


def _closes(markdown: str) -> bool:
    """Whether it leaves no fence or comment open, which would swallow the cells after it."""
    if not _MAY_STAY_OPEN.search(markdown):
        return True
    probed = markdown.encode(errors="replace") + _PROBE
    regions = parse(probed, inert=True).regions.values()
    return any(region.start > len(probed) - len(_PROBE) for region in regions)


def _output(output: dict[str, Any]) -> Iterator[str]:
    if "ename" in output:
        summary = f"{output['ename']}: {output.get('evalue', '')}"
        trace = _printed("\n".join(output.get("traceback", ())))
        yield inert.fence(trace if summary in trace else f"{trace}\n{summary}".lstrip(), "error")
        return
    old = {media: output[name] for name, media in _OLD_NAMES.items() if name in output}
    forms = output.get("data", old)
    plain = _printed(_text(forms.get("text/plain")))
    richer = ""
    if not plain or _PLACEHOLDER.fullmatch(plain):
        richer = _richer_text(forms)
    if richer or plain:
        yield inert.fence(richer or plain, "stderr" if output.get("name") == "stderr" else "output")
    for media in forms:
        if media.startswith("image/") or not (richer or plain or media == "text/plain"):
            yield inert.plain_line(f"({media} output, not shown)")


def _richer_text(forms: dict[str, Any]) -> str:
    for media in ("text/markdown", "text/latex"):
        if media in forms:
            return _text(forms[media])
    if "application/json" in forms:
        return json.dumps(forms["application/json"], ensure_ascii=False)
    if "text/html" in forms:
        from string_runtime.formats.html.page import read_html

        page = read_html(_text(forms["text/html"]).encode(errors="replace"), "", "utf-8")
        return f"{page.markdown.decode()}\n{page.aside}".strip()
    return ""


def _text(value: str | list[str] | None) -> str:
    """A notebook stores text whole, or as a list of lines."""
    return "".join(value or "").rstrip()


def _printed(text: str) -> str:
    return clean(Body.of(text)).text().rstrip()

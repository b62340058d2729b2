"""A response template for the browser, already rendered, with slots where the data will go.

The script only ever puts data into text nodes and checked addresses, so a reply cannot become
markup, and the page needs no Markdown parser.
"""

import re
from collections.abc import Iterable
from itertools import groupby
from textwrap import dedent
from typing import Any

from string_runtime.sfmd.template import PLACEHOLDER, Loop, Step
from string_runtime.site.markup import to_html

_TABLE_RULE = re.compile(r"[ \t|:]*-[ \t|:-]*")
_NESTED_ITEM = re.compile(r"[ \t]+(?:[-+*]|\d+[.)]) ")


class Slots:
    """The placeholders of one action. Each is written as a word that no encoding changes."""

    def __init__(self) -> None:
        self.all: list[dict[str, Any]] = []

    def add(self, written: str, **slot: object) -> str:
        self.all.append({"written": written, **slot})
        return f"sfmdslot{len(self.all) - 1}x"

    def mark(self, text: str) -> str:
        return PLACEHOLDER.sub(lambda found: self.add(found[0], **found.groupdict()), text)


def reply_steps(steps: Iterable[Step | Loop], slots: Slots) -> list[dict[str, Any]]:
    """Each run of printed lines becomes one piece of HTML. Hints are only for agents."""
    planned: list[dict[str, Any]] = []
    for printed, run in groupby(steps, lambda step: getattr(step, "kind", "") == "print"):
        if printed:
            planned.append(
                _piece([slots.mark(step.text) for step in run if isinstance(step, Step)])
            )
            continue
        for step in run:
            if isinstance(step, Loop):
                inner = reply_steps(step.steps, slots)
                loop = {"name": step.name, "root": step.root, "path": step.path, "steps": inner}
                planned.append({"kind": "loop", **loop})
            elif step.kind != "next":
                text = step.text if step.kind == "save" else slots.mark(step.text)
                planned.append({"kind": step.kind, "name": step.name, "text": text})
    return planned


def _piece(lines: list[str]) -> dict[str, Any]:
    """`joins` says how it goes on from the piece before it: as table rows, or as an inner list."""
    joins = "nested" if _NESTED_ITEM.match(lines[0]) else ""
    if lines[0].startswith("|") and not (lines[1:] and _TABLE_RULE.fullmatch(lines[1])):
        cells = len(re.split(r"(?<!\\)\|", lines[0].strip().strip("|")))
        lines, joins = ["| " * cells + "|", "|-" * cells + "|", *lines], "rows"
    return {"kind": "print", "html": to_html(dedent("\n".join(lines)), str), "joins": joins}

"""The reply to `/grep`: `file#L12 #section: the line`, with `-` for a line of context."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from string_runtime.phrases import counted
from string_runtime.sfmd.document import Region
from string_runtime.sfmd.words import quote
from string_runtime.text.grep import Query
from string_runtime.text.hits import Hit, section_at
from string_runtime.view.frame import one_line
from string_runtime.view.view import Form, View

# A lone target with a longer name is named once, not in every row.
_SHORT_LABEL = 40
_IN_ONE = ("/grep PATTERN FILE",)


@dataclass(frozen=True, slots=True)
class Found:
    """The matches in one body. `current`: it is the open document, whose name goes unsaid."""

    label: str
    count: int
    hits: tuple[Hit, ...] = ()
    regions: tuple[Region, ...] = ()
    path: Path | None = None
    current: bool = False


def report(found: Sequence[Found], query: Query, *, names_only: bool, remarks: str) -> View:
    if not found:
        return View(f"No matches{remarks}.", hints=("/grep -i PATTERN [TARGET]", "/help grep"))
    if names_only:
        names = "\n".join(one_line(each.label) for each in found)
        return View(
            counted(len(found), "file", grouped=True) + remarks, names, Form.TEXT, hints=_IN_ONE
        )
    status, first = counted(sum(each.count for each in found), "match", grouped=True), found[0]
    status += f" in {len(found):,} files" if len(found) > 1 else ""
    if query.count:
        counts = (f"{one_line(each.label)}: {each.count}" for each in found if len(found) > 1)
        return View(status + remarks, "\n".join(counts), Form.TEXT, hints=_IN_ONE)
    if len(found) > 1:
        rows = (row for each in found for row in _rows(each, each.label))
        return View(status + remarks, "\n".join(rows), Form.TEXT, hints=("/open FILE#Ln-Lm",))
    name = "" if first.current else first.label
    hit = next(hit for hit in first.hits if hit.line.selected)
    hint = f"/open {quote(f'{name}#{_surroundings(first, hit)}')}"
    if len(name) > _SHORT_LABEL:
        status, name = f"{status} in {name}", ""
    return View(status + remarks, "\n".join(_rows(first, name)), Form.TEXT, hints=(hint,))


def _rows(found: Found, name: str) -> Iterator[str]:
    """A section is named at its first match, and holds until the next is named."""
    name, named = one_line(name), ""
    for hit in found.hits:
        section = section_at(found.regions, hit.offset)
        where = f" #{section}" if section not in (named, "") else ""
        named = section
        yield f"{name}#{hit.address}{where}{':' if hit.line.selected else '-'} {hit.text}".rstrip()


def _surroundings(found: Found, hit: Hit) -> str:
    if hit.address.startswith("B"):
        return hit.address
    number = hit.line.number
    return section_at(found.regions, hit.offset) or f"L{max(1, number - 5)}-L{number + 20}"

"""The result of `/grep`.

Its data has a `path:line:text` for each match, as grep prints it, with `-` for a line of context.
Its view names each path once, and a `#part` where the first match in that part is.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

from string_runtime.body import Body
from string_runtime.calls.result import Result, Summary, text_result
from string_runtime.phrases import clip, counted, one_line
from string_runtime.sfmd.words import quote
from string_runtime.text.grep import Hit, shown_line

_LINES_BEFORE, _LINES_AFTER = 5, 20
# What the status, the notices and the hints may take of a reply.
_FRAME = 400
# However many the matches are, one part in this many of a reply may go to whole long lines.
_WHOLE_LINES_SHARE = 4
_OUTSIDE = "(top level)"
_TITLE = 50
_FEW_ON_A_SITE = 8


class MatchReport(Enum):
    """What the caller asked to be told. `OTHER_NAMES` are those of the files without a match."""

    LINES = auto()
    BARE_LINES = auto()
    COUNTS = auto()
    NAMES = auto()
    OTHER_NAMES = auto()


@dataclass(frozen=True, slots=True)
class Matches:
    """Those in one text.

    path:     Set if the lines are a file's own.
    parts:    For each hit, the section or symbol that holds it. Empty if they were not looked up.
    parents:  For a part whose own title says little, that of the section around it.
    sequels:  By a hit's line number, the text that completes it.
    """

    label: str
    count: int
    path: Path | None = None
    hits: Sequence[Hit] = ()
    parts: Sequence[str] = ()
    parents: Mapping[str, str] = field(default_factory=dict)
    sequels: Mapping[int, str] = field(default_factory=dict)


def matches_result(
    found: Sequence[Matches], report: MatchReport, budget: int, *, of_a_site: bool
) -> Result:
    if report in (MatchReport.NAMES, MatchReport.OTHER_NAMES):
        names = "\n".join(one_line(each.label) for each in found)
        status = counted(len(found), "file", grouped=True)
        return text_result(names, "/grep PATTERN FILE", status=status)
    status = counted(sum(each.count for each in found), "match", grouped=True)
    if len(found) > 1:
        status += f" in {len(found):,} files"
    if report is MatchReport.COUNTS:
        counts = "\n".join(f"{one_line(each.label)}:{each.count}" for each in found)
        return text_result(counts, "/grep PATTERN FILE", status=status)
    data = Body.joined(b"".join(_data_rows(each, report)) for each in found)
    if of_a_site and len(found) > 1 and sum(len(each.hits) for each in found) > _FEW_ON_A_SITE:
        return Result(status, data, Summary(_overview(found), omits=True), hints=(_hint(found),))
    view = Summary(_view(found, budget - _FRAME))
    return Result(status, data, view, hints=(_hint(found),))


def excerpt_size(hit: Hit) -> int:
    """How much of a view it takes at least."""
    return sum(len(address) + len(text) + len(":\n") for address, text in hit.excerpts)


def _data_rows(matches: Matches, report: MatchReport) -> Iterator[bytes]:
    label = one_line(matches.label).encode(errors="surrogateescape")
    for hit in matches.hits:
        if report is MatchReport.BARE_LINES:
            yield hit.text + b"\n"
        else:
            mark = _mark(hit).encode()
            yield b"%b%b%d%b%b\n" % (label, mark, hit.line.number, mark, hit.text)


def _view(found: Sequence[Matches], room: int) -> str:
    """Long lines are whole, in order, while there is room to spare."""
    least = sum(len(each.label) + sum(map(excerpt_size, each.hits)) for each in found)
    spare = max(room - least, room // _WHOLE_LINES_SHARE)
    files = []
    for matches in found:
        headings = _headings(matches)
        rows = [one_line(matches.label) + headings.pop(0, "")]
        for index, hit in enumerate(matches.hits):
            if index in headings:
                rows.append(headings[index])
            excerpts = hit.excerpts
            extra = len(hit.text) - excerpt_size(hit)
            if hit.is_exact and extra <= spare:
                excerpts = ((str(hit.line.number), shown_line(hit.text)),)
                spare -= max(0, extra)
            rows += (f"{address}{_mark(hit)}{text}" for address, text in excerpts)
            has_context = not all(each.line.selected for each in matches.hits[index : index + 2])
            if not has_context and (sequel := matches.sequels.get(hit.line.number)):
                rows.append(f"  {one_line(sequel)}")
        files.append("\n".join(rows))
    return "\n\n".join(files)


def _overview(found: Sequence[Matches]) -> str:
    """What serves to choose a page: each one's first match, and how many more it has."""
    pages = []
    for matches in found:
        index, hit = _first_match(matches)
        first = replace(
            matches,
            hits=[hit._replace(excerpts=hit.excerpts[:1], is_exact=False)],
            parts=matches.parts[index : index + 1],
        )
        more = f"\n({matches.count - 1} more)" if matches.count > 1 else ""
        pages.append(_view([first], 0) + more)
    return "\n\n".join(pages)


def _first_match(matches: Matches) -> tuple[int, Hit]:
    return next(pair for pair in enumerate(matches.hits) if pair[1].line.selected)


def _headings(matches: Matches) -> dict[int, str]:
    """Each change of part, by the hit before which it is said. Context names no part."""
    headings = {}
    named = ""
    # The first of the lines that lead up to the next match.
    first = 0
    for index, (hit, part) in enumerate(zip(matches.hits, matches.parts, strict=False)):
        if index and hit.line.number > matches.hits[index - 1].line.number + 1:
            first = index
        if hit.line.selected:
            if part != named:
                headings[first] = f"#{part}" if part else _OUTSIDE
                if part in matches.parents:
                    headings[first] += f" (in {clip(one_line(matches.parents[part]), _TITLE)})"
            named = part
            first = index + 1
    return headings


def _mark(hit: Hit) -> str:
    return ":" if hit.line.selected else "-"


def _hint(found: Sequence[Matches]) -> str:
    if len(found) > 1:
        return "/open FILE#Ln-Lm"
    (matches,) = found
    index, hit = _first_match(matches)
    number = hit.line.number
    part = f"#L{max(1, number - _LINES_BEFORE)}-L{number + _LINES_AFTER}"
    if hit.excerpts and hit.excerpts[0][0].startswith("#"):
        part = hit.excerpts[0][0]
    elif matches.parts and matches.parts[index]:
        part = f"#{matches.parts[index]}"
    return f"/open {quote(matches.label + part)}"

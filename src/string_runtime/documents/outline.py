"""A document's sections, each with its address and size."""

from collections.abc import Sequence

from string_runtime.body import describe_size
from string_runtime.sfmd.document import Region
from string_runtime.sfmd.regions import shortened, slug

_SHORTEST_ROW = 8


def outline_rows(regions: Sequence[Region], room: int) -> tuple[list[str], bool]:
    """Rows for the deepest levels that fit `room` (or for the top level), and whether that is all.

    A lone heading that holds all the others does not count as the top level.
    """
    depths = _depths(regions)
    chosen: list[str] = []
    for deepest in sorted(set(depths)):
        kept = [pair for pair in zip(regions, depths, strict=True) if pair[1] <= deepest]
        if len(chosen) > 1 and len(kept) * _SHORTEST_ROW > room:
            break
        rows = [_row(region, depth) for region, depth in kept]
        if len(chosen) > 1 and sum(len(row) + 1 for row in rows) > room:
            break
        chosen = rows
    return chosen, len(chosen) == len(regions)


def _depths(regions: Sequence[Region]) -> list[int]:
    depths = []
    ends: list[int] = []
    for region in regions:
        while ends and ends[-1] <= region.start:
            ends.pop()
        depths.append(len(ends))
        ends.append(region.end)
    return depths


def _row(region: Region, depth: int) -> str:
    # An id that is the title's slug already says the title.
    start = shortened(region.title, 60)
    title = "" if region.id.startswith(slug(start)) else f" {start}"
    return f"{' ' * min(depth, 6)}#{region.id}{title} {describe_size(region.end - region.start)}"

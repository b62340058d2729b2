"""A result that is data, as a model should see it."""

from typing import NamedTuple

from string_runtime.body import MIB, Body, describe_size
from string_runtime.formats.data.binary import (
    IMAGES,
    SAMPLE,
    UTF16,
    binary_media,
    is_binary,
    signed_media,
)
from string_runtime.formats.data.layout import lay_out
from string_runtime.formats.data.notation import visible
from string_runtime.formats.data.omissions import (
    FEW_VALUES,
    describe_gaps,
    describe_omissions,
    url_filter,
)
from string_runtime.formats.data.prune import Pruned, TooDeep
from string_runtime.formats.data.read_csv import read_csv
from string_runtime.formats.data.read_json import read_json
from string_runtime.formats.data.sample import Sample
from string_runtime.formats.data.shape import jq_hint, shape
from string_runtime.sfmd.values import Value, as_json
from string_runtime.view.view import Image

# As base64 this is the 5 MB that model APIs take.
_LARGEST_IMAGE = 3 * MIB + MIB // 2
# What the status and `next:` lines may take of a budget.
_FRAME = 200
_GAP = "\n\n"
_SMALL_RECORD = 10


class DataView(NamedTuple):
    """text:    Uncut Markdown, or minified JSON where that is shorter.
    omits:   The body holds something that `text` does not.
    partial: `text` has only the first rows, so a search must go to the body.
    jq:      A filter to suggest, free of single quotes; empty when all is shown.
    """

    text: str
    omits: bool = False
    partial: bool = False
    jq: str = ""
    image: Image | None = None
    binary: bool = False


def present_data(body: Body, media: str, budget: int) -> DataView | None:
    """None for text. The content decides what it is; `media` only tips the scale for CSV."""
    media = media.partition(";")[0].strip().lower()
    head = body.read(0, SAMPLE)
    if is_binary(head):
        return _describe_binary(body, head, media)
    sample = read_json(body) or read_csv(body, media)
    try:
        return _present(sample, body.size, budget) if sample else None
    except TooDeep:
        return None


def _describe_binary(body: Body, head: bytes, declared: str) -> DataView:
    kind = binary_media(head, declared)
    shown = signed_media(head) in IMAGES and body.size <= _LARGEST_IMAGE
    text = f"{'Image' if shown else 'Binary data'}: {kind or 'unknown type'}"
    if kind == UTF16:
        text = "UTF-16 text, which /edit FILE shows"
    image = Image(kind, body.read()) if shown else None
    return DataView(f"{text}, {describe_size(body.size)}", omits=True, image=image, binary=True)


def _present(sample: Sample, size: int, budget: int) -> DataView | None:
    pruned = _prune(sample.value)
    rows = lay_out(pruned.node) if pruned.node else ""
    notes = describe_omissions(pruned, budget)
    if not sample.gaps:
        # A line right under a table would be one of its rows.
        text = f"{rows}{_GAP if rows.endswith('|') else _GAP[0]}{notes}".strip("\n")
        room = budget - _FRAME
        minified = _minified_within(sample, min(room, len(text) or room))
        if minified:
            # A few short rows are shorter still as they came.
            return None if sample.streamed else DataView(minified)
        if len(text) <= room:
            return DataView(text, bool(pruned.urls or pruned.empty), jq=url_filter(sample, pruned))
    kind = f"{sample.kind}, {describe_size(size)}"
    kind += ", one jq input a row" if sample.streamed else ""
    lines = [f"({kind}: {shape(sample, budget // 12)})", describe_gaps(sample), notes, rows]
    return DataView("\n".join(filter(None, lines)), True, bool(sample.gaps), jq_hint(sample))


def _minified_within(sample: Sample, length: int) -> str:
    if len(repr(sample.value)) > 8 * length + 16:
        return ""
    minified = visible(as_json(sample.value))
    return minified if len(minified) <= length else ""


def _prune(value: Value) -> Pruned:
    """URLs stay where they are the point: nearly alone, or one or two in a small record."""
    pruned = Pruned(value, keep_urls=False)
    count, fields = sum(pruned.urls.values()), len(pruned.urls)
    in_small_record = count == fields <= 2 and pruned.leaves <= _SMALL_RECORD
    alone = pruned.leaves <= FEW_VALUES and fields <= _SMALL_RECORD
    return Pruned(value, keep_urls=True) if count and (in_small_record or alone) else pruned

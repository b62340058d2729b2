"""Long JSON on one line, made fit for filters that work on lines."""

import re
from collections.abc import Iterator

from string_runtime.body import KIB, Body

_BETWEEN_RECORDS = re.compile(rb'(?<=\},) ?(?=\{"|"[^"\\]{0,200}": ?\{)')
_SAMPLE = 64 * KIB


def record_lines(body: Body) -> Body:
    """JSON that is all on one line gets a line for each record; anything else stays as it is."""
    head = body.read(0, _SAMPLE).strip()
    one_line = head.startswith((b"[", b"{")) and b"\n" not in head
    return Body.joined(_broken(body)) if one_line else body


def _broken(body: Body) -> Iterator[bytes]:
    rest = b""
    for chunk in body.chunks():
        text = _BETWEEN_RECORDS.sub(b"\n", rest + chunk)
        # The last record may end in the next chunk.
        cut = max(text.rfind(b"\n") + 1, len(text) - KIB)
        yield text[:cut]
        rest = text[cut:]
    yield rest

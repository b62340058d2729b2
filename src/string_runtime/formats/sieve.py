"""The first look at a file in a search, which rules most files out at the speed of memory."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import islice
from typing import Any

import hyperscan

from string_runtime.formats.data.binary import SAMPLE, UTF16, signed_media

UTF16_MARKS = (BOM_UTF16_LE, BOM_UTF16_BE)
PDF_MARK = b"%PDF-"
_NOT_PLAIN_MARKS = (*UTF16_MARKS, PDF_MARK)
# Text may have a run of NULs here and there, as a log does after a crash.
_BYTES_FOR_A_CONTROL = 100
_FEW_CONTROLS = 2
_CONTROLS = re.compile(rb"\0+|[\x01-\x06\x0e-\x1a]")
_MOST_CONTROLS = _FEW_CONTROLS + SAMPLE // _BYTES_FOR_A_CONTROL
# This settles most binary files within their first bytes, and without a step in Python for each.
_TOO_MANY_FOR_ANY_TEXT = re.compile(
    rb"(?:[^\0-\x06\x0e-\x1a]*+(?>%b)){%d}" % (_CONTROLS.pattern, _MOST_CONTROLS + 1)
)


class Sifted(IntEnum):
    """What a first look makes of a file."""

    NO_MATCH = 0
    MAY_MATCH = 1
    BINARY = 2
    PDF = 3
    UNREADABLE = 4


class Sieve:
    """`expressions` are as `required_expressions` gives them, and with none it lets all through.

    It serves one thread at a time.
    """

    def __init__(self, expressions: Sequence[str]) -> None:
        self.expressions = list(expressions)
        self._database = hyperscan.Database()
        try:
            if expressions:
                encoded = [each.encode() for each in expressions]
                flags = hyperscan.HS_FLAG_SINGLEMATCH
                self._database.compile(encoded, ids=[0] * len(encoded), flags=flags)
        except hyperscan.error:  # They are too large for the library, or this processor too old.
            self.expressions = []

    def __reduce__(self) -> tuple[object, ...]:
        """A worker is sent the same one with each batch of files, and compiles it once."""
        return _compiled, (tuple(self.expressions),)

    def passes(self, data: bytes) -> bool:
        if not self.expressions:
            return True
        found: list[object] = []
        self._database.scan(data, _note_match, context=found)
        return bool(found)

    def sift(self, data: bytes, *, is_whole: bool) -> Sifted:
        if 0 not in data and not data.startswith(_NOT_PLAIN_MARKS):
            return Sifted.NO_MATCH if is_whole and not self.passes(data) else Sifted.MAY_MATCH
        if data.startswith(PDF_MARK):
            return Sifted.PDF
        return Sifted.BINARY if is_unsearchable(data[:SAMPLE]) else Sifted.MAY_MATCH


def _note_match(number: int, start: int, end: int, flags: int, found: Any) -> None:
    found.append(number)


@lru_cache(maxsize=4)
def _compiled(expressions: tuple[str, ...]) -> Sieve:
    return Sieve(expressions)


def is_unsearchable(head: bytes) -> bool:
    """Whether it is binary to a search. Text in any encoding but marked UTF-16 has few NULs."""
    if b"\0" not in head or (head.startswith(UTF16_MARKS) and signed_media(head) == UTF16):
        return False
    if b"\n" not in head or _TOO_MANY_FOR_ANY_TEXT.match(head):
        return True
    allowed = _FEW_CONTROLS + (len(head) - head.count(0)) // _BYTES_FOR_A_CONTROL
    has_many = len(list(islice(_CONTROLS.finditer(head), allowed + 1))) > allowed
    return has_many or bool(signed_media(head))

"""A file as edits see it, and the way back to exactly its bytes."""

import codecs
from dataclasses import dataclass

from string_runtime.errors import InvalidPayload

_WIDE = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


@dataclass(frozen=True, slots=True)
class Text:
    """`data` is UTF-8 with LF or CRLF ends and no BOM. Bytes that are not UTF-8 stay in it as is.

    Nothing is guessed: only a BOM makes a file UTF-16 or UTF-32, and only a file without any LF
    has lines that end at CR.
    """

    data: bytes
    bom: bytes = b""
    cr_ends: bool = False

    @classmethod
    def of(cls, raw: bytes) -> "Text":
        bom = next((bom for bom in (codecs.BOM_UTF8, *_WIDE) if raw.startswith(bom)), b"")
        try:
            data = _recode(raw[len(bom) :], _WIDE.get(bom, "utf-8"), "utf-8")
        except UnicodeError:
            return cls(raw)
        if b"\n" not in data and b"\r" in data:
            return cls(data.replace(b"\r", b"\n"), bom, cr_ends=True)
        return cls(data, bom)

    def encode(self, data: bytes) -> bytes:
        """`data` saved the way that this file is."""
        if self.cr_ends:
            data = data.replace(b"\r\n", b"\n").replace(b"\n", b"\r")
        try:
            return self.bom + _recode(data, "utf-8", _WIDE.get(self.bom, "utf-8"))
        except UnicodeError as error:
            raise InvalidPayload(f"Only valid Unicode fits in this file ({self.style}).") from error

    def restyle(self, new: bytes) -> bytes:
        """A whole new text, saved the way that this file is. One that has a CR keeps its ends."""
        new = new.removeprefix(codecs.BOM_UTF8) if self.bom else new
        return self.encode(new.replace(b"\n", b"\r\n") if self.crlf and b"\r" not in new else new)

    @property
    def binary(self) -> bool:
        return b"\0" in self.data[:8192]

    @property
    def crlf(self) -> bool:
        """Whether most lines end with CRLF."""
        return b"\r" in self.data and 2 * self.data.count(b"\r\n") > self.data.count(b"\n")

    @property
    def style(self) -> str:
        """How the file differs from plain UTF-8 with LF, in a few words."""
        encoding = _WIDE.get(self.bom, "")[:6].upper() or ("BOM" if self.bom else "")
        ends = "CR" if self.cr_ends else "CRLF" if self.crlf else ""
        return ", ".join(filter(None, (encoding, ends)))


def _recode(data: bytes, source: str, target: str) -> bytes:
    if source == target:
        return data
    return data.decode(source, "surrogatepass").encode(target, "surrogatepass")


def is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def readable(data: bytes) -> str:
    """With LF ends, and `\\xfc` for a byte that is not UTF-8."""
    return data.decode(errors="backslashreplace").replace("\r\n", "\n")

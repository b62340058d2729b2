"""Telling an office file by its bytes, at no cost to other files."""

import re

from string_runtime.body import MIB, Body
from string_runtime.formats.data.binary import SAMPLE, is_binary

WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
EXCEL = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
OLD_EXCEL = "application/vnd.ms-excel"
POWERPOINT = "application/vnd.openxmlformats-officedocument.presentationml.presentation"
OPENDOCUMENT_SHEET = "application/vnd.oasis.opendocument.spreadsheet"
# Encrypted files of today, and all files of before 2007, are in this container.
COMPOUND_FILE = b"\xd0\xcf\x11\xe0"

_WORKBOOK_STREAMS = tuple(f"{name}\0".encode("utf-16-le") for name in ("Workbook", "Book"))
_STREAM_ENTRY = 128
_LARGEST_SECTOR = 4096
_MAIN_PARTS = {b"word/document": WORD, b"xl/workbook": EXCEL, b"ppt/presentation": POWERPOINT}
# An entry of a ZIP file's directory has 46 bytes before its name.
_MAIN_PART = re.compile(rb"(?s)PK\x01\x02.{42}(%b)\d?\.xml" % b"|".join(_MAIN_PARTS))
_UNPACKED_SIZE = re.compile(rb"(?s)PK\x01\x02.{20}(.{4})")
_LARGE = 2 * MIB
_END_RECORD = 22
_FIRST_NAME = 30


def is_office(kind: str, body: Body, media: str) -> bool:
    """The content counts before the name. A damaged or encrypted file has only its name, and a
    text is never one, whatever it is called."""
    found = _kind_of(body)
    if found:
        return found == kind
    return media == kind and is_binary(body.read(0, SAMPLE))


def _kind_of(body: Body) -> str:
    if body.read(0, 4) == COMPOUND_FILE:
        return OLD_EXCEL if _has_workbook_stream(body) else ""
    if body.read(0, 4) != b"PK\x03\x04" or body.size < _END_RECORD:
        return ""
    declared = f"mimetype{OPENDOCUMENT_SHEET}".encode()
    if body.read(_FIRST_NAME, len(declared)) == declared:
        return OPENDOCUMENT_SHEET
    main = _MAIN_PART.search(_directory(body))
    return _MAIN_PARTS[main[1]] if main else ""


def _has_workbook_stream(body: Body) -> bool:
    """Whether a compound file's directory begins with one, as no other document's does (MS-CFB)."""
    sector = min(1 << int.from_bytes(body.read(30, 1), "little"), _LARGEST_SECTOR)
    start = (int.from_bytes(body.read(48, 4), "little") + 1) * sector
    entries = body.read(min(start, body.size), sector)
    names = (entries[at:] for at in range(0, len(entries), _STREAM_ENTRY))
    return any(name.startswith(_WORKBOOK_STREAMS) for name in names)


def is_large_archive(body: Body) -> bool:
    """By its size, or by that of its parts: XML packs a hundred to one."""
    if body.size > _LARGE:
        return True
    sizes = _UNPACKED_SIZE.findall(_directory(body))
    return sum(int.from_bytes(size, "little") for size in sizes) > _LARGE


def _directory(body: Body) -> bytes:
    end = max(0, body.size - _END_RECORD)
    size = min(int.from_bytes(body.read(end + 12, 4), "little"), end)
    return body.read(end - size, min(size, MIB))

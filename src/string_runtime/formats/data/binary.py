"""Telling bytes that are not text, and naming them."""

import re

SAMPLE = 8192
UTF16 = "text/plain; charset=utf-16"
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "audio/wav": rb"RIFF....WAVE",
    "audio/mpeg": rb"ID3[\x02-\x04]",
    "audio/ogg": rb"OggS\0",
    "video/mp4": rb"\0...ftyp",
    "application/pdf": rb"%PDF-\d",
    "application/zip": rb"PK(?:\x03\x04|\x05\x06)",
    "application/gzip": rb"\x1f\x8b",
    "application/x-tar": rb".{257}ustar[\0 ].\0?",
    "application/x-executable": rb"\x7fELF",
    "application/vnd.sqlite3": rb"SQLite format 3\0",
    UTF16: rb"\xff\xfe(?!\0\0)|\xfe\xff",
}
_CONTROLS = bytes([*range(0x01, 0x07), *range(0x0E, 0x1B)])
_BINARY_MEDIA = re.compile(
    r"(?:image|audio|video|font|application)/(?!.*(?:json|xml))[\w.+-]{1,80}"
)
# The kinds of image that models accept.
IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def is_binary(head: bytes) -> bool:
    """Judges a body by its first `SAMPLE` bytes. Text with a few stray bytes is still text."""
    if b"\0" in head or head.startswith((b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"\x1f\x8b")):
        return True
    text = head.decode(errors="replace")
    controls = len(head) - len(head.translate(None, _CONTROLS))
    return controls + text.count("\ufffd") > 0.3 * len(text)


def signed_media(head: bytes) -> str:
    """The media type that the bytes themselves announce, or nothing."""
    found = (name for name, mark in _SIGNATURES.items() if re.match(mark, head, re.DOTALL))
    return next(found, "")


def binary_media(head: bytes, declared: str) -> str:
    """What to call binary data. A server's word counts only when it looks like a media type."""
    signed = signed_media(head)
    # Office documents and the like are ZIP files under a better name.
    refines = signed in ("", "application/zip") and declared != "application/octet-stream"
    return declared if refines and _BINARY_MEDIA.fullmatch(declared) else signed

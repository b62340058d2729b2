"""The XML parts of an office file, read within limits on memory and time.

Elements go by their local names, so the strict and the transitional dialect read alike.
"""

import io
import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple, cast
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from string_runtime.body import KIB, MIB, PAGE_LIMIT
from string_runtime.errors import LoadError, TooLarge
from string_runtime.formats.office.kinds import COMPOUND_FILE

_CHUNK = 64 * KIB
_MOST_XML = 400 * MIB
_MOST_ELEMENTS_HELD = 1_500_000
# Real parts shrink up to about 50 times. Small ones do no harm, however well they shrink.
_MOST_EXPANSION = 200
_HARMLESS_SIZE = 4 * MIB
_ENTITY = b"<!ENTITY"
_ENCRYPTED_STREAM = "EncryptedPackage".encode("utf-16-le")
_DAMAGE = (zipfile.BadZipFile, zlib.error, ParseError, EOFError, NotImplementedError)
_BAD_VALUES = (LookupError, ValueError, OverflowError, RecursionError)


class Relationship(NamedTuple):
    """`kind` is the last word of its type; `target` is a part's name, or an outside address."""

    kind: str
    target: str


class TextAllowance:
    """How much text a file may become. `noun` is what messages call it, such as `workbook`."""

    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._text_size = 0

    def spend(self, size: int) -> None:
        """Count text before it is made, since a few bytes can ask for any number of copies."""
        self._text_size += max(size, 0)
        if self._text_size > PAGE_LIMIT:
            limit = PAGE_LIMIT // MIB
            raise TooLarge(f"This {self._noun} holds more text than the limit of {limit} MiB.")


class OfficeArchive(TextAllowance):
    """An open file."""

    def __init__(self, data: bytes, noun: str) -> None:
        super().__init__(noun)
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        self._parts = {
            each.filename.replace("\\", "/").lower(): each for each in self._zip.infolist()
        }
        self._xml_size = 0
        self._elements_held = 0

    def has(self, name: str) -> bool:
        return name.lower() in self._parts

    def tree(self, name: str) -> Element:
        *_, root = self._elements(name)
        return root

    def stream(self, name: str, *tags: str) -> Iterator[Element]:
        """The elements with these tags, as each ends. It is emptied once it has been used."""
        for element in self._elements(name):
            if element.tag in tags:
                yield element
                self._elements_held -= len(list(element.iter())) - 1
                element.clear()

    def relationships(self, name: str) -> dict[str, Relationship]:
        """What a part refers to, by id. The file itself has the empty name."""
        folder, base = posixpath.split(name)
        listing = posixpath.join(folder, "_rels", f"{base}.rels")
        if not self.has(listing):
            return {}
        found = {}
        for each in self.tree(listing):
            target = each.get("Target", "")
            if each.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join("/", folder, unquote(target)))[1:]
            found[each.get("Id", "")] = Relationship(each.get("Type", "").split("/")[-1], target)
        return found

    def related(self, name: str, kind: str) -> list[str]:
        """The parts of one kind that a part refers to."""
        return [
            each.target
            for each in self.relationships(name).values()
            if each.kind == kind and self.has(each.target)
        ]

    def main_part(self) -> str:
        return self.related("", "officeDocument")[0]

    def _elements(self, name: str) -> Iterator[Element]:
        parser: XMLPullParser[Element] = XMLPullParser()
        for chunk in self._chunks(name):
            self._elements_held += chunk.count(b"<") - chunk.count(b"</")
            if self._elements_held > _MOST_ELEMENTS_HELD:
                raise self._too_large()
            parser.feed(chunk)
            yield from _ended(parser)
        parser.close()
        yield from _ended(parser)

    def _chunks(self, name: str) -> Iterator[bytes]:
        part = self._parts[name.lower()]
        if part.flag_bits & 1:
            raise encrypted(self._noun)
        # Only these two are allowed in office files, and only these inflate a piece at a time.
        if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("unknown compression")
        self._xml_size += part.file_size
        plausible = max(_HARMLESS_SIZE, _MOST_EXPANSION * part.compress_size)
        if part.file_size > plausible or self._xml_size > _MOST_XML:
            raise self._too_large()
        before = b""
        with self._zip.open(part) as file:
            while chunk := file.read(_CHUNK):
                # No office file declares entities. Without its NULs, UTF-16 is checked too.
                if _ENTITY in (before + chunk).replace(b"\0", b""):
                    raise self._too_large()
                before = chunk[-2 * len(_ENTITY) :]
                yield chunk

    def _too_large(self) -> TooLarge:
        return TooLarge(f"This {self._noun} expands to more than can be read safely.")


@contextmanager
def open_archive(data: bytes, noun: str) -> Iterator[OfficeArchive]:
    """Whatever is malformed in the file, as found inside the block, becomes one clear error."""
    if data.startswith(COMPOUND_FILE):
        if is_encrypted(data):
            raise encrypted(noun)
        raise LoadError(f"This {noun} is in the format of Office 2003. Save it in a newer one.")
    try:
        yield OfficeArchive(data, noun)
    except (*_DAMAGE, *_BAD_VALUES) as error:
        raise damaged(noun) from error


def is_encrypted(compound_file: bytes) -> bool:
    return _ENCRYPTED_STREAM in compound_file


def encrypted(noun: str) -> LoadError:
    advice = "Save a copy without a password."
    return LoadError(f"This {noun} is encrypted, so it cannot be read. {advice}")


def damaged(noun: str) -> LoadError:
    return LoadError(f"This {noun} is damaged or incomplete, so it cannot be read.")


def attribute(element: Element | None, name: str, default: str = "") -> str:
    """An attribute that is in a namespace, whichever that is."""
    if element is not None:
        for key, value in element.items():
            if key.endswith("}" + name):
                return value
    return default


def setting(element: Element | None, path: str, default: str = "") -> str:
    """The `val` of the element at `path`, which is how Word writes most properties."""
    if element is None:
        return default
    return attribute(element.find(path), "val", default)


def _ended(parser: "XMLPullParser[Element]") -> Iterator[Element]:
    for _, element in cast("Iterator[tuple[str, Element]]", parser.read_events()):
        element.tag = _local_name(element.tag)
        yield element


@lru_cache(maxsize=1024)
def _local_name(tag: str) -> str:
    return tag.rpartition("}")[2]

"""The text of a PDF, one section a page."""

import re
from bisect import bisect_left
from contextlib import closing
from ctypes import byref

import pypdfium2
import pypdfium2.raw

from string_runtime.body import MIB, PAGE_LIMIT
from string_runtime.errors import LoadError, TooLarge
from string_runtime.formats.pdf_tables import Phrase, write_lines

# It leaves U+0002 or U+FFFE where it joined a word that was hyphenated at the end of a line.
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\ufffe\uffff]")
_LINE = re.compile(r"[^\r\n]+")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_WORD = re.compile(r"\S+")
# Words further apart than this share of their height are in different cells. A space is about 0.25.
_CELL_GAP = 0.6
# In a typewriter's font a space is as wide as a letter, so the gap must be this many letters too.
_CELL_GAP_LETTERS = 1.3


def read_pages(data: bytes) -> list[str]:
    """Each page as inert Markdown; empty for a page that is only a picture.

    Call it in a worker: PDFium may not be entered from two threads, even for different documents.
    """
    try:
        with closing(pypdfium2.PdfDocument(data)) as document:
            return _pages(document)
    except pypdfium2.PdfiumError as error:
        locked = "password" in str(error).lower()
        why = "needs a password" if locked else "is damaged or incomplete"
        raise LoadError(f"This PDF {why}, so its text cannot be read.") from error


def _pages(document: pypdfium2.PdfDocument) -> list[str]:
    pages = []
    size = 0
    for number in range(len(document)):
        with closing(document[number]) as page, closing(page.get_textpage()) as text:
            pages.append(write_lines(_lines(text)))
        size += len(pages[-1])
        if size > PAGE_LIMIT:
            raise TooLarge(f"This PDF holds more text than the limit of {PAGE_LIMIT // MIB} MiB.")
    return pages


def _lines(page: pypdfium2.PdfTextPage) -> list[list[Phrase]]:
    """Each line, split where its words are far apart."""
    text = page.get_text_range()
    boxes = _Boxes(page, text)
    lines = []
    for line in _LINE.finditer(text):
        phrases: list[Phrase] = []
        for word in _WORD.finditer(text, *line.span()):
            left, _, _ = boxes.of(word.start())
            _, right, height = boxes.of(word.end() - 1)
            letters = _UNPRINTABLE.sub("", word[0])
            letter = (right - left) / len(word[0])
            widest_space = max(_CELL_GAP * height, _CELL_GAP_LETTERS * letter)
            if phrases and left - phrases[-1].right <= widest_space:
                before = phrases.pop()
                letters, left = f"{before.text} {letters}", min(left, before.left)
                right = max(right, before.right)
            phrases.append(Phrase(letters, left, max(left, right)))
        if phrases:
            lines.append(phrases)
    return lines


class _Boxes:
    """Where the characters of a page's text are."""

    def __init__(self, page: pypdfium2.PdfTextPage, text: str) -> None:
        self._page = page.raw
        self._box = pypdfium2.raw.FS_RECTF()
        self._pointer = byref(self._box)
        # PDFium counts its text in UTF-16, and leaves some of the page's characters out of it.
        self._astral = [found.start() for found in _ASTRAL.finditer(text)]
        self._is_aligned = not self._astral and len(text) == page.count_chars()

    def of(self, index: int) -> tuple[float, float, float]:
        """The left edge, the right edge and the height."""
        if not self._is_aligned:
            index += bisect_left(self._astral, index)
            index = pypdfium2.raw.FPDFText_GetCharIndexFromTextIndex(self._page, index)
        pypdfium2.raw.FPDFText_GetLooseCharBox(self._page, index, self._pointer)
        box = self._box
        return box.left, box.right, box.top - box.bottom

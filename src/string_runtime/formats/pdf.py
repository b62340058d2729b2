"""The text of a PDF, one section a page."""

import re
import threading
from contextlib import closing

import pypdfium2

from string_runtime.body import MIB, PAGE_LIMIT
from string_runtime.errors import LoadError, TooLarge
from string_runtime.formats import inert

# PDFium may not be entered from two threads, even for different documents.
_ONE_AT_A_TIME = threading.Lock()
# It leaves U+0002 or U+FFFE where it joined a word that was hyphenated at the end of a line.
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\ufffe\uffff]")


def read_pages(data: bytes) -> list[str]:
    """Each page as inert Markdown; empty for a page that is only a picture."""
    try:
        with _ONE_AT_A_TIME, closing(pypdfium2.PdfDocument(data)) as document:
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
            lines = _UNPRINTABLE.sub("", text.get_text_range()).splitlines()
        pages.append("\n".join(inert.plain_line(line) for line in lines).strip())
        size += len(pages[-1])
        if size > PAGE_LIMIT:
            raise TooLarge(f"This PDF holds more text than the limit of {PAGE_LIMIT // MIB} MiB.")
    return pages

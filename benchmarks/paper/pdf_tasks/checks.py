"""Exits with 0 if its argument, an expression over the functions here, is true."""

import glob
import sys

from pypdf import PdfReader


def pages(name: str, password: str | None = None) -> list[str]:
    """Each page's text without its spaces. A password must be needed if and only if it is given."""
    return ["".join(p.extract_text().split()) for p in PdfReader(name, password=password).pages]


def turns(name: str) -> list[int]:
    return [page.rotation % 360 for page in PdfReader(name).pages]


def form(name: str) -> dict[str, str]:
    return PdfReader(name).get_form_text_fields()


if __name__ == "__main__":
    sys.exit(not eval(sys.argv[1], globals() | {"glob": glob.glob}))

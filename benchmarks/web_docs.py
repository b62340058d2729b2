"""How much of real documentation reaches the main view: code blocks, table rows and links.

    python -m benchmarks.web_docs [EVERY_NTH_PAGE]

It reads Debian's `python3-doc` and `postgresql-doc`. What ought to survive is found here with each
manual's own markup, which the converter knows nothing of; what did is found by parsing its output.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pyromark
from selectolax.lexbor import LexborHTMLParser, LexborNode

from benchmarks.measure import print_table
from string_runtime.formats.html.page import read_html

DOCUMENTS = Path("/usr/share/doc")
# For each manual: its pages, the element that holds the content, and what in it is not content.
MANUALS = {
    "python3-doc": ("python3.*/html/**/*.html", "[role=main]", "a.headerlink"),
    "postgresql-doc": ("postgresql-doc-*/html/*.html", "body", ".navheader, .navfooter, a.id_link"),
}
KINDS = ("code blocks", "table rows", "links")


def pages_of(manual: str) -> Iterator[Path]:
    yield from sorted({path.resolve() for path in DOCUMENTS.glob(MANUALS[manual][0])})


def parts(root: LexborNode) -> list[Counter[str]]:
    """A code block by its exact lines, a row by its letters and digits, a link by its target."""
    code = ["\n".join(map(str.rstrip, pre.text().strip().splitlines())) for pre in root.css("pre")]
    rows = [re.sub(r"\W", "", row.text()) for row in root.css("tr")]
    links = [a.attributes["href"] or "" for a in root.css("a[href]") if a.text().strip()]
    return [Counter(filter(None, found)) for found in (code, rows, links)]


def survivors(manual: str, path: Path) -> list[tuple[Counter[str], Counter[str]]]:
    """For each kind, what the page has and what of that the main view lacks."""
    _, content, extras = MANUALS[manual]
    html = path.read_bytes()
    root = LexborHTMLParser(html, encoding=True).css_first(content)
    if root is None:
        return [(Counter(), Counter())] * len(KINDS)
    for extra in root.css(extras):
        extra.decompose()
    markdown = read_html(html, path.as_uri()).markdown.decode()
    shown = LexborHTMLParser(pyromark.html(markdown, options=pyromark.Options.ENABLE_TABLES)).body
    return [(had, had - has) for had, has in zip(parts(root), parts(shown), strict=True)]


def main(step: int) -> None:
    rows = []
    for manual in MANUALS:
        results = [survivors(manual, path) for path in list(pages_of(manual))[::step]]
        if not results:
            print(f"Skipped: {manual} is not installed.")
            continue
        cells = []
        for kind in zip(*results, strict=True):
            total, lost = (sum(map(Counter.total, side)) for side in zip(*kind, strict=True))
            cells.append(f"{1 - lost / total:.1%} of {total:,}")
        rows.append([manual, len(results), *cells])
    print_table(["Manual", "Pages", *KINDS], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)

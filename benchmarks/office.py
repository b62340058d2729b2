"""Office files and notebooks from other projects: the words that we keep, and our CPU time.

The files come from Debian packages and source distributions, which are fetched on first use. The
reference readers are mammoth, python-pptx, calamine and nbformat. A word counts as often as it
occurs. Times are of the conversion alone, and are summed over the files that both sides read.

    python -m benchmarks.office [--misses]
"""

import json
import re
import statistics
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from benchmarks import peers
from benchmarks.office_peers import READERS, least_cpu
from string_runtime import workers
from string_runtime.body import Body
from string_runtime.errors import StringError
from string_runtime.formats.office import workbook
from string_runtime.formats.source import Source
from string_runtime.formats.table import format_of, media_of_name
from string_runtime.trust.origin import PLAIN_DATA

DEBIAN = ("r-cran-officer", "r-cran-openxlsx", "r-cran-readxl")
SOURCES = ("python-docx", "python-pptx", "docx2python", "mammoth", "pyexcel-ods3", "nbconvert")
PEERS = ("markitdown[docx,pptx,xls,xlsx]", "python-calamine", "nbformat")

_WORD = re.compile(r"[^\W_]+")
# Our marks for formatting and for changes, which may stand inside a word.
_MARK = re.compile(r'(?<!\\)</?(?:s|sup|sub|hidden|ins|del)(?: by="[^"]*")?>')


@dataclass(frozen=True, slots=True)
class Reading:
    """Of one file. `their_seconds` is None if markitdown does not read it."""

    path: Path
    words: int
    missed: Counter[str]
    our_seconds: float
    their_seconds: float | None


def fetch() -> list[Path]:
    debian = peers.HOME / "office-debian"
    unpack = 'cd "$0" && apt-get download "$@" && for f in *.deb; do dpkg-deb -x "$f" .; done'
    peers.install_once(debian, [["sh", "-c", unpack, str(debian), *DEBIAN]])
    folders = [debian]
    pip = str(peers.python_peer("pip", "pip") / "pip")
    for name in SOURCES:
        folder = peers.HOME / f"office-{name}"
        options = ["--quiet", "--no-deps", "--no-binary", name, "--dest", str(folder)]
        download = [pip, "download", *options, name]
        peers.install_once(folder, [download, ["sh", "-c", 'cd "$0" && tar xf *.gz', str(folder)]])
        folders.append(folder)
    found = (path for folder in folders for path in sorted(folder.rglob("*")))
    files = [path for path in found if path.suffix in READERS and path.is_file()]
    return list({path.read_bytes(): path for path in files}.values())


def our_text(path: Path) -> str:
    workbook._read.cache_clear()
    source = Source(path.as_uri(), Body.at(path), media_of_name(path.name), PLAIN_DATA)
    found = format_of(source.body, source.media)
    try:
        return found.convert(source).body.text() if found and found.convert else ""
    except StringError:
        return ""


def words(text: str) -> Counter[str]:
    return Counter(_WORD.findall(text.lower()))


def compare(path: Path, reference: str, their_seconds: float | None) -> Reading:
    expected = words(reference)
    missed = expected - words(_MARK.sub("", our_text(path)))
    return Reading(path, expected.total(), missed, least_cpu(lambda: our_text(path)), their_seconds)


def report(suffix: str, readings: list[Reading]) -> str:
    total = sum(each.words for each in readings)
    kept = 1 - sum(each.missed.total() for each in readings) / total
    whole = sum(not each.missed for each in readings)
    row = f"{suffix:7}{len(readings):4} files ({whole} whole) {total:9,} words, {kept:.2%} kept"
    pairs = [(each.our_seconds, each.their_seconds) for each in readings if each.their_seconds]
    if pairs:
        ours, theirs = map(sum, zip(*pairs, strict=True))
        median = statistics.median(other / own for own, other in pairs)
        row += f"; {ours:.3f} s against {theirs:.3f} s: {theirs / ours:.1f}x, median {median:.1f}x"
    return row


def main() -> None:
    # The work stays in this process, whose CPU time is what is measured.
    workers._pool.is_in_worker = True
    files = fetch()
    python = peers.python_peer("markitdown", *PEERS) / "python"
    command = [python, "-m", "benchmarks.office_peers", *files]
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    readings = [
        compare(path, theirs["text"], theirs["seconds"])
        for path, theirs in zip(files, map(json.loads, printed.splitlines()), strict=True)
        if theirs["text"] is not None
    ]
    for suffix in READERS:
        print(report(suffix, [each for each in readings if each.path.suffix == suffix]))
    if "--misses" in sys.argv:
        for each in readings:
            if each.missed:
                print(each.path.name, each.missed.total(), each.missed.most_common(6))


if __name__ == "__main__":
    main()

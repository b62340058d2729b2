"""Pages whose main text is known, and how a converter's output is scored against it."""

import gzip
import json
import os
import re
import statistics
import sys
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

_WORD = re.compile(r"\w+")
_LINK_TARGET = re.compile(r"(?<!\\)\](?:\((?:[^()\s]|\([^()\s]*\))*\)|\[@[\w.-]+\])")


@dataclass(frozen=True, slots=True)
class Sample:
    name: str
    url: str
    kind: str
    html: bytes
    expected: str

    @property
    def site(self) -> str:
        return (urlsplit(self.url).hostname or self.name).removeprefix("www.")

    @property
    def held_out(self) -> bool:
        """A quarter of the sites, which the weights are never fitted to."""
        return zlib.crc32(self.site.encode()) % 4 == 0


class Score(NamedTuple):
    f1: float
    precision: float
    recall: float


def samples() -> list[Sample]:
    """WCXB pages (Murrough Foley, CC-BY-4.0), from `web/` under `STRING_CORPUS`."""
    if not (corpus := os.environ.get("STRING_CORPUS")):
        sys.exit("Skipped: STRING_CORPUS does not name the corpus folder.")
    folder = Path(corpus) / "web"
    found = []
    for line in gzip.decompress((folder / "expected.jsonl.gz").read_bytes()).splitlines():
        row = json.loads(line)
        html = gzip.decompress((folder / "html" / f"{row['id']}.html.gz").read_bytes())
        found.append(Sample(row["id"], row["url"], row["page_type"], html, row["main_content"]))
    return found


def words(text: str) -> list[str]:
    """A link counts as its label. Everything else counts, image descriptions too."""
    return _WORD.findall(_LINK_TARGET.sub(" ", text).lower())


def score(output: str, expected: str) -> Score:
    """Bag-of-words overlap, as WCXB defines it."""
    got, wanted = Counter(words(output)), Counter(words(expected))
    if not (common := (got & wanted).total()):
        return Score(*[float(got == wanted)] * 3)
    precision, recall = common / got.total(), common / wanted.total()
    return Score(2 * precision * recall / (precision + recall), precision, recall)


def mean(scores: Iterable[Score]) -> Score:
    return Score(*map(statistics.fmean, zip(*scores, strict=True)))

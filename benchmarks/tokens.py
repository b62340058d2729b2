"""The token estimate of `string system stats` beside `o200k_base`, for each kind of text.

    STRING_CORPUS=… python -m benchmarks.tokens [--fit]

`--fit` prints weights for `text/tokens.py`, fitted to every second text. The errors are those on
the other texts, and on String's own replies, which are never fitted to.
"""

import base64
import gettext
import gzip
import json
import os
import random
import statistics
import sys
import sysconfig
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from benchmarks.measure import tokens
from string_runtime import String
from string_runtime.body import Body
from string_runtime.text.tokens import WEIGHTS, estimate_tokens, pattern_counts

_EACH_KIND = 60
_LENGTHS = (300, 1500, 8000, 40_000)
_LANGUAGES = ("de", "fr", "ru", "ja", "ko", "zh_CN")
_ROUNDS = 3000
_LIBRARY = Path(sysconfig.get_path("stdlib"))


def read(paths: Iterable[Path]) -> list[str]:
    chosen = sorted(paths)
    random.Random(0).shuffle(chosen)
    data = (path.read_bytes() for path in chosen[:_EACH_KIND])
    unpacked = (gzip.decompress(each) if each[:2] == b"\x1f\x8b" else each for each in data)
    return [each.decode(errors="replace") for each in unpacked]


def translations(language: str) -> Iterator[str]:
    """The messages of this machine's programs."""
    for path in sorted(Path("/usr/share/locale", language).rglob("*.mo"))[:_EACH_KIND]:
        with suppress(OSError, ValueError), path.open("rb") as file:
            yield "\n".join(gettext.GNUTranslations(file)._catalog.values())


def tables(chance: random.Random) -> Iterator[str]:
    """Rows of numbers, dates, names and keys."""
    names = [path.stem for path in sorted(_LIBRARY.glob("*.py"))]
    cells = (
        lambda: str(chance.randrange(10 ** chance.randint(1, 9))),
        lambda: f"{chance.uniform(0, 999):.2f}",
        lambda: f"2026-{chance.randint(1, 12):02}-{chance.randint(10, 28)}T10:30:00Z",
        lambda: str(uuid.UUID(int=chance.getrandbits(128))),
        lambda: base64.b64encode(chance.randbytes(18)).decode(),
        lambda: chance.choice(names),
        lambda: f"src/{chance.choice(names)}.py",
    )
    for _ in range(_EACH_KIND):
        columns, between = chance.choices(cells, k=chance.randint(1, 5)), chance.choice(",| \t")
        yield "\n".join(between.join(cell() for cell in columns) for _ in range(500))


def texts(corpus: Path) -> dict[str, list[str]]:
    documents = []
    for text in read([*corpus.rglob("*.json"), *Path("tests/node").rglob("package.json")]):
        with suppress(ValueError):
            documents.append(json.loads(text))
    with gzip.open(corpus / "web/expected.jsonl.gz", "rt", encoding="utf-8") as file:
        articles = [max(map(str, json.loads(line).values()), key=len) for line in file]
    whole = {
        "prose": articles[:_EACH_KIND],
        "Markdown": read(corpus.rglob("*.md")),
        "HTML": read(corpus.rglob("*.html.gz")),
        "Python": read(_LIBRARY.glob("*.py")),
        "JSON": [json.dumps(each, indent=2) for each in documents],
        "compact JSON": [json.dumps(each, separators=(",", ":")) for each in documents],
        "tables": list(tables(random.Random(0))),
        **{language: list(translations(language)) for language in _LANGUAGES},
    }
    chance = random.Random(0)

    def part(text: str) -> str:
        length = chance.choice(_LENGTHS)
        start = chance.randint(0, max(0, len(text) - length))
        return text[start : start + length]

    return {kind: [part(text) for text in found if text] for kind, found in whole.items() if found}


def replies(corpus: Path) -> list[str]:
    commands = ["/help", "/ls", "/exec ls -l /usr/bin", "/exec seq 5000", "/grep TODO", "/nothing"]
    for pattern in ("openapi/v3.0/*", "skills/*/SKILL.md", "skills/*/scripts/*.py", "apps/*"):
        commands += (f"/open {path}" for path in sorted(corpus.glob(pattern))[:12])
    with (
        tempfile.TemporaryDirectory() as root,
        String(embedded=True, root=root, workspace=corpus) as string,
    ):
        return [string.execute("main", command).text for command in commands]


def fit(samples: list[str]) -> dict[bytes, float]:
    """Least squares of the relative error, one weight at a time, with none below zero."""
    rows = []
    for text in samples:
        true = tokens(text)
        rows.append([count / true for count in pattern_counts(Body.of(text))])
    columns = list(zip(*rows, strict=True))
    products = [[sum(map(float.__mul__, a, b)) for b in columns] for a in columns]
    sums, weights = list(map(sum, columns)), [0.0] * len(columns)
    for _ in range(_ROUNDS):
        for index, row in enumerate(products):
            missing = sums[index] - sum(map(float.__mul__, row, weights))
            weights[index] = max(0.0, weights[index] + missing / row[index])
    return {pattern: round(weight, 2) for pattern, weight in zip(WEIGHTS, weights, strict=True)}


def main() -> None:
    corpus = Path(os.environ["STRING_CORPUS"]).absolute()
    kinds = texts(corpus)
    if "--fit" in sys.argv:
        WEIGHTS.update(fit([text for found in kinds.values() for text in found[::2]]))
        print(WEIGHTS)
    judged = {kind: found[1::2] for kind, found in kinds.items()} | {"replies": replies(corpus)}
    print("|kind|texts|error of the sum|median error|worst|bytes ÷ 4, sum|\n|-|-|-|-|-|-|")
    for kind, found in judged.items():
        true = list(map(tokens, found))
        estimated = [estimate_tokens(Body.of(text)) for text in found]
        errors = [abs(a / b - 1) for a, b in zip(estimated, true, strict=True)]
        quarters = sum(len(text.encode()) for text in found) / 4
        print(
            f"|{kind}|{len(found)}|{sum(estimated) / sum(true) - 1:+.0%}"
            f"|{statistics.median(errors):.0%}|{max(errors):.0%}|{quarters / sum(true) - 1:+.0%}|"
        )


if __name__ == "__main__":
    main()

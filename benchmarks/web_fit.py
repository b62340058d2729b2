"""Fits the weights by which a passage is judged to be main content, and rewrites `weights.toml`.

    uv run --with scipy python -m benchmarks.web_fit [--cross-validate]

The model is linear. It maximises a smooth form of the pages' mean F-score, leaning to recall. The
held-out quarter of the sites is never read.
"""

import sys
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from scipy import optimize, special

from benchmarks.web_corpus import Sample, mean, samples, score, words
from string_runtime.formats.html.blocks import Block, write
from string_runtime.formats.html.choose import by_score, choose, is_plain
from string_runtime.formats.html.evidence import FACTS, facts
from string_runtime.formats.html.layout import Layout
from string_runtime.formats.html.reader import Reader
from string_runtime.formats.html.tree import is_article, parse_html

RECALL_WEIGHT = 1.5**2
LIKELIHOOD_WEIGHT = 0.25
SHRINK = 0.08  # how hard the weights are pulled to zero
SHINGLE = 4
FOLDS = 5


@dataclass(frozen=True)
class Example:
    """One page. The arrays have an entry for each passage."""

    sample: Sample
    layout: Layout
    facts: Any
    words: Any
    wanted: Any


def example(sample: Sample) -> Example:
    tree = parse_html(sample.html)
    reader = Reader(tree.body or tree.root, "")
    layout = Layout(reader.blocks, reader.boxes)
    texts = [
        [] if hidden else words(b.text)
        for b, hidden in zip(layout.blocks, layout.hidden, strict=True)
    ]
    counts = np.array([len(text) for text in texts])
    wanted = counts * np.array(label(layout.blocks, texts, sample.expected))
    spans = [slice(passage.start, passage.end) for passage in layout.candidates]
    return Example(
        sample,
        layout,
        np.array(list(facts(layout, is_article(tree))), float),
        np.array([counts[span].sum() for span in spans]),
        np.array([wanted[span].sum() for span in spans]),
    )


def label(blocks: Sequence[Block], texts: list[list[str]], expected: str) -> list[float]:
    """How much of each block is in the expected text, each part of which is credited once."""
    shingles = Counter(shingles_of(words(expected)))
    lines = Counter(tuple(words(line)) for line in expected.splitlines())
    running = f" {' '.join(words(expected))} "
    found, unsure = [0.0] * len(blocks), set()
    order = sorted(
        range(len(blocks)), key=lambda n: (2 * blocks[n].linked > blocks[n].size, -len(texts[n]))
    )
    for number in order:
        text = texts[number]
        if own := shingles_of(text):
            common = Counter(own) & shingles
            shingles.subtract(common)
            found[number] = min(1, 1.2 * common.total() / len(own))
        elif text and lines[tuple(text)] > 0:
            lines[tuple(text)] -= 1
            found[number] = 1
        elif f" {' '.join(text)} " in running:
            unsure.add(number)
    for number in unsure:
        beside = [n for n in (number - 1, number + 1) if 0 <= n < len(found) and n not in unsure]
        found[number] = 0.8 * max((found[n] for n in beside), default=0)
    return found


def shingles_of(text: list[str]) -> list[tuple[str, ...]]:
    return list(zip(*(text[start:] for start in range(SHINGLE)), strict=False))


def fit(examples: Sequence[Example]) -> tuple[float, Any]:
    """The bias, and the weights of `FACTS`."""
    x = np.vstack([page.facts for page in examples])
    page_of = np.concatenate([np.full(len(page.words), n) for n, page in enumerate(examples)])
    count = np.concatenate([page.words for page in examples])
    truth = np.concatenate([page.wanted for page in examples]) / np.maximum(count, 1)
    expected = np.array([len(words(page.sample.expected)) for page in examples])
    # In the likelihood, which only steadies the search, no one page may count for much.
    stake = count / (expected[page_of] + 200)
    stake *= LIKELIHOOD_WEIGHT / np.maximum(1, np.bincount(page_of, stake) / 3)[page_of] ** 0.7
    centre = x.T @ stake / stake.sum()
    scale = SHRINK**-0.5

    def loss(guess: Any) -> tuple[float, Any]:
        weights = guess[1:] * scale
        odds = x @ weights + guess[0] - centre @ weights
        kept = special.expit(odds)
        whole = np.bincount(page_of, kept * count) + RECALL_WEIGHT * expected
        f_score = (1 + RECALL_WEIGHT) * np.bincount(page_of, kept * count * truth) / whole
        gain = ((1 + RECALL_WEIGHT) * truth - f_score[page_of]) * count / whole[page_of]
        slope = stake * (kept - truth) - gain * kept * (1 - kept)
        misfit = stake @ (np.logaddexp(0, odds) - truth * odds)
        value = misfit - f_score.sum() + guess[1:] @ guess[1:] / 2
        return value, np.r_[slope.sum(), (x.T @ slope - centre * slope.sum()) * scale + guess[1:]]

    best = optimize.minimize(loss, np.zeros(len(FACTS) + 1), jac=True, method="L-BFGS-B").x
    weights = best[1:] * scale
    return best[0] - centre @ weights, weights


def cross_validate(examples: Sequence[Example]) -> None:
    scores = []
    for fold in range(FOLDS):
        apart = [zlib.crc32(page.sample.site[::-1].encode()) % FOLDS == fold for page in examples]
        rest = [page for page, out in zip(examples, apart, strict=True) if not out]
        bias, weights = fit(rest)
        for page in (page for page, out in zip(examples, apart, strict=True) if out):
            layout, odds = page.layout, list(page.facts @ weights + bias)
            blocks = choose(layout, False) if is_plain(layout) else by_score(layout, odds)
            scores.append(score(write(blocks).markdown.decode(), page.sample.expected))
    print(f"{len(scores)} pages, each from a site unseen by its fit: {mean(scores)}")


def save(examples: Sequence[Example]) -> None:
    bias, weights = fit(examples)
    lines = [
        "# Written by benchmarks/web_fit.py from WCXB pages (Murrough Foley, CC-BY-4.0).",
        "# The bias plus a passage's weighted facts is the log-odds that it is main content.",
        f"bias = {bias:.2f}",
        *(f"{name} = {weight:.2f}" for name, weight in zip(FACTS, weights, strict=True)),
    ]
    path = Path(str(files("string_runtime.formats.html") / "weights.toml"))
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def training_examples() -> list[Example]:
    usable = (sample for sample in samples() if not sample.held_out and words(sample.expected))
    return [page for page in map(example, usable) if page.layout.candidates]


if __name__ == "__main__":
    (cross_validate if "--cross-validate" in sys.argv else save)(training_examples())

"""Estimating how many tokens a text is, without a tokenizer's table.

Each byte is sorted into a kind. The estimate is a weighted count of kinds and of pairs of them,
since tokens mostly begin where the kind changes. `benchmarks/tokens.py` fits the weights to
`o200k_base`, and measures the error.
"""

import string

import stringzilla

from string_runtime.body import Body

# Hosts cut a longer result. This is Claude Code's limit for an MCP tool.
MOST_RAW_TOKENS = 25_000

_KINDS = {
    b"a": string.ascii_lowercase.encode(),
    b"A": string.ascii_uppercase.encode(),
    b"0": string.digits.encode(),
    b".": string.punctuation.encode(),
    b" ": b" \t",
    b"n": b"\r\n",
    # The first bytes of UTF-8 sequences.
    b"l": range(0xC2, 0xCE),  # Latin with accents
    b"c": range(0xCE, 0xE2),  # Greek, Cyrillic, Arabic and the scripts of India
    b"k": (0xE3, *range(0xEA, 0xEE)),  # kana and Hangul
    b"h": range(0xE4, 0xEA),  # Han
    b"s": (0xE2, *range(0xEE, 0xF5)),  # symbols and emoji
}
_KIND_OF = bytes(
    next((kind[0] for kind, members in _KINDS.items() if byte in members), ord("-"))
    for byte in range(256)
)
WEIGHTS = {
    b"a": 0.16,
    b"A": 0.26,
    b"0": 0.22,
    b".": 0.15,
    b"n": 1.49,
    b"l": 1.49,
    b"c": 0.29,
    b"k": 0.73,
    b"h": 0.79,
    b"s": 0.5,
    b" a": 0.19,
    b" A": 0.29,
    b" 0": 2.12,
    b" .": 0.7,
    b".A": 0.75,
    b".0": 0.95,
    b"n0": 0.22,
    b"aA": 0.73,
    b"a0": 1.96,
    b"a.": 0.7,
    b"0A": 2.56,
}
# A longer text is judged by this many stretches, spread evenly over it.
_STRETCHES = 8
_STRETCH_BYTES = 256


def estimate_tokens(text: Body) -> int:
    weighted = zip(WEIGHTS.values(), pattern_counts(text), strict=True)
    return max(min(1, text.size), round(sum(weight * count for weight, count in weighted)))


def pattern_counts(text: Body) -> list[float]:
    """How often each pattern of `WEIGHTS` occurs."""
    if text.size <= _STRETCHES * _STRETCH_BYTES:
        sample = text.read()
    else:
        step = text.size // _STRETCHES
        first = (step - _STRETCH_BYTES) // 2
        starts = range(first, first + _STRETCHES * step, step)
        sample = b"".join(text.read(start, _STRETCH_BYTES) for start in starts)
    kinds, scale = sample.translate(_KIND_OF), text.size / max(1, len(sample))
    # The library counts a pair of bytes many times as fast as `bytes` does.
    return [scale * stringzilla.count(kinds, pattern) for pattern in WEIGHTS]

"""Replaces stored secrets in any text with `[secret:NAME]`.

A whole value is found as written or as a protocol would have spelled it, and a key also by any
long run of it. Masked text keeps its line numbers, masked JSON stays JSON, and masking twice
changes nothing.
"""

import base64
import html
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import compress, count
from typing import NamedTuple

from string_runtime.body import IN_MEMORY, KIB, Body
from string_runtime.errors import InvalidPayload
from string_runtime.sfmd.regions import slug
from string_runtime.trust.randomness import RUN, is_ordinary_word, key_runs

MASKED_SEARCH = "Stored secrets are masked here, which may hide a match."
_SHORTEST = 6
_SHORTEST_LINE = 16
# The most bytes that a protocol takes to spell one character.
_LONGEST_SPELLING = 32
# Text is sampled by its first four bytes in every eight, so each run holds one whole sample.
_SAMPLE = 4
_STRIDE = 8

_MASK = re.compile(rb"\[secret:\w+\]|%5[Bb]secret%3[Aa]\w+%5[Dd]")
_TOKEN = re.compile(r"\w[\w+/=.-]*")

# The start of JSON or JSON Lines, which may end in the middle of a string.
_JSON_START = re.compile(
    rb"""(?:\xef\xbb\xbf)? (?: [\s\[\]{}:,] | (?:
        "(?:[^"\\\n]|\\.?)*+(?:"|\Z) | -?\d+(?:\.\d+)?(?:[eE][-+]?\d+)? | true | false | null
    ) (?=[ \t]*(?:[\]}:,\r\n]|\Z)) )*+""",
    re.VERBOSE,
)
_JSON_SNIFFED = 4 * KIB
_ESCAPE = re.compile(rb"(?i)\\ud[89ab]..\\ud[c-f]..|\\u[0-9a-f]{4}|\\.")
_LONGEST_ESCAPE = 12
_SCALAR = re.compile(rb'[^\s\[\]{}:,"]+')


def refuse_masks(data: str | bytes) -> None:
    """A mask that is written or sent would silently take the secret's place."""
    if isinstance(data, str):
        data = data.encode(errors="replace")
    # Looking for one word is many times faster than the pattern.
    if b"secret" in data and (mask := _MASK.search(data)):
        raise InvalidPayload(
            f"{mask[0].decode()} only stands for a stored secret, so it cannot be written or sent."
        )


def has_masks(body: Body) -> bool:
    return any(b"[secret:" in chunk for chunk in body.chunks())


def escape_masks(json_text: bytes) -> bytes:
    """The same JSON values, with each mask spelled in a way that may be written."""
    return _MASK.sub(lambda mask: b"\\u%04x%b" % (mask[0][0], mask[0][1:]), json_text)


class _Secret(NamedTuple):
    name: str
    value: str

    @property
    def mask(self) -> bytes:
        return f"[secret:{self.name}]".encode()


class _Hit(NamedTuple):
    """The bytes from `start` to `end` give `secret` away."""

    start: int
    end: int
    secret: _Secret


class _Wording:
    """A text that stands for a secret. Each spelling of it holds one of the literal `clues`."""

    def __init__(self, text: str, secret: _Secret) -> None:
        self.secret = secret
        self._text = text
        self._encoded = list(_base64_cores(text.encode(errors="replace")))
        longest_word = max(re.findall(r"[A-Za-z0-9]*", text), key=len)
        self.clues = [longest_word.encode(), *self._encoded]

    @cached_property
    def pattern(self) -> re.Pattern[bytes]:
        spelled = b"".join(map(_spellings, self._text))
        encoded = b"|".join(map(re.escape, self._encoded))
        return re.compile(spelled + rb"|(?:" + encoded + rb")[A-Za-z0-9+/]?={0,2}")


def _wordings(value: str) -> Iterator[str]:
    yield value
    if "\n" in value:
        # Numbered views, diffs and matches show the lines of a key file apart.
        for line in map(str.strip, value.splitlines()):
            telling = len(line) >= _SHORTEST_LINE or _TOKEN.fullmatch(line)
            if telling and not line.startswith("-----") and not is_ordinary_word(line):
                yield line
    elif len(slug(value)) >= RUN and slug(value) != value:
        # The id of a heading or a link is its text in lower case.
        yield slug(value)


def _base64_cores(value: bytes) -> Iterator[bytes]:
    """The characters that depend on `value` alone, wherever it starts in a Basic pair."""
    for shift in range(3):
        encoded = base64.b64encode(bytes(shift) + value)
        yield encoded[(shift * 8 + 5) // 6 : (shift + len(value)) * 8 // 6]


def _spellings(character: str) -> bytes:
    """A pattern for `character` in JSON, HTML, a URL or a shell word, even if escaped twice."""
    raw = character.encode(errors="replace")
    if raw.isalnum():
        return raw
    units = character.encode("utf-16-be", errors="replace").hex(" ", 2).split()
    written = {raw, json.dumps(character)[1:-1].encode(), html.escape(character).encode()}
    written |= {" ": {b"+"}, "\n": {b"\r\n"}, "'": {b"'\\''"}}.get(character, set())
    coded = [
        "".join(f"%(?:25)?{byte:02x}" for byte in raw),
        "".join(rf"\\{{1,4}}u{unit}" for unit in units),
        f"&#0?{ord(character)};|&#x{ord(character):x};",
    ]
    literal = b"|".join(map(re.escape, sorted(written, key=len, reverse=True)))
    return rb"(?:(?i:%b)|\\{0,3}(?:%b))" % ("|".join(coded).encode(), literal)


class Masker:
    """Masks the given `(name, value)` pairs. One pass over a text looks for all the long ones."""

    def __init__(self, secrets: Iterable[tuple[str, str]]) -> None:
        self._secrets = [_Secret(*pair) for pair in secrets if len(pair[1].strip()) >= _SHORTEST]
        self.spans_lines = any("\n" in secret.value.strip() for secret in self._secrets)
        self._masks = {secret.mask for secret in self._secrets}
        # Runs and long clues are listed under their first `RUN` bytes.
        self._runs: dict[bytes, set[tuple[bytes, _Secret]]] = defaultdict(set)
        self._clues: dict[bytes, list[_Wording]] = defaultdict(list)
        for secret in self._secrets:
            for run in key_runs(secret.value.strip()):
                self._runs[run[:RUN]].add((run, secret))
            for text in _wordings(secret.value.strip()):
                if len(text) >= _SHORTEST:
                    wording = _Wording(text, secret)
                    for clue in wording.clues:
                        self._clues[clue[:RUN]].append(wording)
        self._short_clues = [clue for clue in self._clues if len(clue) < RUN]
        self._sought = {*self._runs, *self._clues}.difference(self._short_clues)
        self._samples = {
            _sampled(run[offset:])[0] for run in self._sought for offset in range(_STRIDE)
        }

    def __bool__(self) -> bool:
        return bool(self._secrets)

    @property
    def masks(self) -> set[bytes]:
        """What it puts in the place of each secret."""
        return self._masks

    def text(self, text: str) -> str:
        if not self._secrets:
            return text
        return self.data(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def data(self, data: bytes) -> bytes:
        hits = self._hits(data)
        if not hits:
            return data
        # A number by itself is more often an argument or a line than a JSON document.
        if data.lstrip().startswith((b"{", b"[", b'"')) and _is_json(data):
            return _JsonPiece(data).masked(_merged(hits), len(data))
        return _Piece(data).masked(_merged(hits), len(data))

    def body(self, body: Body) -> Body:
        """`body` itself when it holds no secret."""
        if not self._secrets:
            return body
        longest = max(len(secret.value) for secret in self._secrets)
        window = IN_MEMORY + KIB + longest * _LONGEST_SPELLING
        starts = range(0, body.size, IN_MEMORY)
        if not any(self._hits(body.read(start, window)) for start in starts):
            return body
        masked = Body.joined(self._stream(body, window))
        masked.dropped += body.dropped
        return masked

    def find(self, data: bytes) -> list[tuple[str, str]]:
        """The name and the whole value of each secret of which something in `data` is masked."""
        return sorted({(hit.secret.name, hit.secret.value) for hit in self._hits(data)})

    def _stream(self, body: Body, window: int) -> Iterator[bytes]:
        """Windows overlap, so that each can be cut where it splits no secret and no JSON token."""
        piece = _Piece(body.read(0, window))
        if _is_json(piece.data):
            piece = _JsonPiece(piece.data)
        start = 0
        while piece.data:
            hits = _merged(self._hits(piece.data))
            cut = piece.next_cut(min(IN_MEMORY, len(piece.data)))
            for hit in hits:
                if hit.start < cut < hit.end:
                    cut = piece.next_cut(hit.end)
            yield piece.masked([hit for hit in hits if hit.start < cut], cut)
            start += cut
            piece = piece.following(cut, body.read(start, window))

    def _hits(self, data: bytes) -> list[_Hit]:
        hits = []
        clues = {clue for clue in self._short_clues if clue in data}
        for start, found in self._scan(data):
            clues.add(found)
            for run, secret in self._runs.get(found, ()):
                if data.startswith(run, start):
                    hits.append(_Hit(start, start + len(run), secret))
        for wording in {each for clue in clues for each in self._clues.get(clue, ())}:
            hits += (
                _Hit(*match.span(), wording.secret) for match in wording.pattern.finditer(data)
            )
        if not hits:
            return hits
        # A value such as `secret` is also found in the masks of an earlier pass.
        earlier = (mask for mask in _MASK.finditer(data) if mask[0] in self._masks)
        masked = {place for mask in earlier for place in range(*mask.span())}
        return [hit for hit in hits if not (hit.start in masked and hit.end - 1 in masked)]

    def _scan(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        """Where each run or long clue starts. Only the bytes around a known sample are compared."""
        if not self._samples:
            return
        known = map(self._samples.__contains__, _sampled(data))
        for place in compress(count(0, _STRIDE), known):
            for start in range(max(0, place - _STRIDE + 1), place + 1):
                if data[start : start + RUN] in self._sought:
                    yield start, data[start : start + RUN]


def _sampled(data: bytes) -> memoryview:
    """The samples of `data` as integers, which are read without a loop in Python."""
    whole = len(data) - len(data) % _SAMPLE
    return memoryview(data)[:whole].cast("I")[:: _STRIDE // _SAMPLE]


def _merged(hits: list[_Hit]) -> list[_Hit]:
    """The hits in order. Those that overlap become one, which is named after the longest."""
    merged: list[_Hit] = []
    longest = 0
    for hit in sorted(hits):
        if not merged or hit.start >= merged[-1].end:
            merged.append(hit)
            longest = 0
        start, end, secret = merged[-1]
        if hit.end - hit.start > longest:
            longest, secret = hit.end - hit.start, hit.secret
        merged[-1] = _Hit(start, max(end, hit.end), secret)
    return merged


def _is_json(data: bytes) -> bool:
    head = data[:_JSON_SNIFFED]
    if len(data) > len(head):
        # The last number or literal may be cut short.
        head = head.rstrip(b"+-.0123456789Eaeflnrstu")
    return bool(head and _JSON_START.fullmatch(head))


class _Piece:
    """Part of a text, which may be masked or cut at any byte."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    def next_cut(self, place: int) -> int:
        return place

    def following(self, cut: int, data: bytes) -> "_Piece":
        return _Piece(data)

    def masked(self, hits: list[_Hit], cut: int) -> bytes:
        parts = []
        done = 0
        for start, end, mask in self._replacements(hits):
            # Two hits in one JSON token share a mask.
            if start >= done:
                parts += [self.data[done:start], mask]
            done = max(done, end)
        return b"".join([*parts, self.data[done:cut]])

    def _replacements(self, hits: list[_Hit]) -> Iterator[tuple[int, int, bytes]]:
        for start, end, secret in hits:
            yield self._covered(start, end, secret)

    def _covered(self, start: int, end: int, secret: _Secret) -> tuple[int, int, bytes]:
        """A mask for each line, so that the lines below keep their numbers."""
        lines = self.data.count(b"\n", start, end) + 1
        return start, end, b"\n".join([secret.mask] * lines)


class _JsonPiece(_Piece):
    """Part of a JSON text. Its structure stays, and an escape or a number is replaced whole."""

    def __init__(self, data: bytes, starts_quoted: bool = False) -> None:
        super().__init__(data)
        self._starts_quoted = starts_quoted
        # Here each backslash starts an escape, and each quote starts or ends a string.
        self._outline = data.replace(b"\\\\", b"\\_").replace(b'\\"', b"\\_")

    def next_cut(self, place: int) -> int:
        return self._widened(place, place, self._is_quoted(place))[1]

    def following(self, cut: int, data: bytes) -> "_Piece":
        return _JsonPiece(data, self._is_quoted(cut))

    def _is_quoted(self, place: int) -> bool:
        return (self._starts_quoted + self._outline.count(b'"', 0, place)) % 2 == 1

    def _replacements(self, hits: list[_Hit]) -> Iterator[tuple[int, int, bytes]]:
        quotes, counted, scalar_end = int(self._starts_quoted), 0, 0
        for start, end, secret in hits:
            if end <= scalar_end:
                continue
            quotes += self._outline.count(b'"', counted, start)
            counted = start
            for passed, part in enumerate(self._outline[start:end].split(b'"')):
                if (quotes + passed) % 2 == 0:
                    for scalar in _SCALAR.finditer(self._outline, start, start + len(part)):
                        scalar_start, scalar_end = self._widened(*scalar.span(), quoted=False)
                        yield scalar_start, scalar_end, b'"%b"' % secret.mask
                elif part:
                    yield self._covered(*self._widened(start, start + len(part), True), secret)
                start += len(part) + 1

    def _widened(self, start: int, end: int, quoted: bool) -> tuple[int, int]:
        """The span, with the rest of any escape or number that it would split."""
        if quoted:
            near = max(0, start - _LONGEST_ESCAPE), end + _LONGEST_ESCAPE
            for escape in _ESCAPE.finditer(self._outline, *near):
                if escape.start() < end and start < escape.end():
                    start, end = min(start, escape.start()), max(end, escape.end())
            return start, end
        while start > 0 and _SCALAR.match(self._outline, start - 1, start):
            start -= 1
        if rest := _SCALAR.match(self._outline, end):
            end = rest.end()
        return start, end

"""Finding stored secrets in any text, as written or as a protocol would have spelled them."""

import base64
import html
import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from string_runtime.body import IN_MEMORY, Body
from string_runtime.errors import InvalidPayload
from string_runtime.sfmd.regions import slug

SHORTEST = 6
_SHORTEST_LINE = 16
_SHORTEST_SLUG = 12
_MASK = re.compile(rb"\[secret:\w+\]|%5[Bb]secret%3[Aa]\w+%5[Dd]")
_LONGEST_SPELLING = 16
_TOKEN = re.compile(r"\w[\w+/=.-]*")


def refuse_masks(data: str | bytes) -> None:
    """A mask that is written or sent would silently take the secret's place."""
    encoded = data.encode(errors="replace") if isinstance(data, str) else data
    if mask := _MASK.search(encoded):
        raise InvalidPayload(
            f"{mask[0].decode()} only stands for a stored secret, so it cannot be written or sent."
        )


def escape_masks(json_text: bytes) -> bytes:
    """The same JSON values, with each mask spelled in a way that may be written."""
    return _MASK.sub(lambda mask: b"\\u%04x%b" % (mask[0][0], mask[0][1:]), json_text)


class _Secret:
    """`clues` are literals of which every spelling holds one: they spare most texts the pattern."""

    def __init__(self, name: str, value: str) -> None:
        self.value = value
        self.mask = f"[secret:{name}]".encode()
        self._encoded = list(_base64_cores(value.encode(errors="replace")))
        longest_run = max(re.findall(r"[A-Za-z0-9]*", value), key=len)
        self.clues = [longest_run.encode(), *self._encoded]

    def cover(self, match: re.Match[bytes]) -> bytes:
        """A mask for each line, so that the lines below keep their numbers."""
        return self.mask + (b"\n" + self.mask) * match[0].count(b"\n")

    @cached_property
    def pattern(self) -> re.Pattern[bytes]:
        spelled = b"".join(map(_spellings, self.value))
        encoded = b"|".join(map(re.escape, self._encoded))
        return re.compile(spelled + rb"|(?:" + encoded + rb")[A-Za-z0-9+/]?={0,2}")


def _base64_cores(value: bytes) -> Iterator[bytes]:
    """The characters that depend on `value` alone, wherever it starts in a Basic pair."""
    for shift in range(3):
        encoded = base64.b64encode(bytes(shift) + value)
        yield encoded[(shift * 8 + 5) // 6 : (shift + len(value)) * 8 // 6]


def _spellings(character: str) -> bytes:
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
    def __init__(self, secrets: Iterable[tuple[str, str]]) -> None:
        names = {value.strip(): name for name, value in secrets}
        self.spans_lines = any("\n" in value for value in names)
        # Numbered views, diffs and matches show the lines of a key file apart.
        for value, name in list(names.items()):
            lines = (line.strip() for line in value.splitlines() if not line.startswith("-----"))
            names |= {
                line: name
                for line in lines
                if len(line) >= _SHORTEST_LINE or _TOKEN.fullmatch(line)
            }
            # The id of a heading or a link is its text in lower case.
            if len(as_id := slug(value)) >= _SHORTEST_SLUG and "\n" not in value:
                names.setdefault(as_id, name)
        longest_first = sorted(names, key=len, reverse=True)
        self._secrets = [
            _Secret(names[value], value) for value in longest_first if len(value) >= SHORTEST
        ]

    def __bool__(self) -> bool:
        return bool(self._secrets)

    def text(self, text: str) -> str:
        if not self._secrets:
            return text
        data = text.encode(errors="surrogatepass")
        return self.data(data).decode(errors="surrogatepass")

    def data(self, data: bytes) -> bytes:
        for secret in self._suspects(data):
            data = secret.pattern.sub(secret.cover, data)
        return data

    def body(self, body: Body) -> Body:
        """`body` itself when it holds no secret."""
        if not self._secrets:
            return body
        if body.size <= IN_MEMORY:
            data = body.read()
            return body if (clean := self.data(data)) == data else Body.of(clean)
        reach = len(self._secrets[0].value) * _LONGEST_SPELLING * 2
        windows = (body.read(start, IN_MEMORY + reach) for start in range(0, body.size, IN_MEMORY))
        if not any(any(self._matches(window)) for window in windows):
            return body
        masked = Body.joined(self._stream(body, reach))
        masked.dropped += body.dropped
        return masked

    def _suspects(self, data: bytes) -> list[_Secret]:
        return [secret for secret in self._secrets if any(map(data.__contains__, secret.clues))]

    def _matches(self, data: bytes) -> Iterator[re.Match[bytes]]:
        for secret in self._suspects(data):
            yield from secret.pattern.finditer(data)

    def _stream(self, body: Body, reach: int) -> Iterator[bytes]:
        start = 0
        while start < body.size:
            window, cut = body.read(start, IN_MEMORY + reach), IN_MEMORY
            for first, last in sorted(match.span() for match in self._matches(window)):
                if first < cut < last:
                    cut = last
            yield self.data(window[:cut])
            start += cut

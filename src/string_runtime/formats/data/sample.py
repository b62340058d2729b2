"""What is read of a result: all of a small one, the beginning of a large one."""

from dataclasses import dataclass

from string_runtime.body import KIB, MIB
from string_runtime.sfmd.values import Value

# A parsed value takes a few hundred bytes however short it was, so both are limited.
WHOLE_BYTES = 2 * MIB
WHOLE_VALUES = 100_000
SAMPLE_BYTES = 192 * KIB

Path = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Gap:
    """The array, object or string at `path` has about `total` parts, of which `kept` were read."""

    path: Path
    kept: int
    total: int
    exact: bool

    @property
    def count(self) -> str:
        return (
            f"{self.total:,}"
            if self.exact
            else f"about {round(self.total, 2 - len(str(self.total))):,}"
        )


@dataclass(frozen=True, slots=True)
class Sample:
    """`kind` names the format. In any but JSON, `value` is the list of its rows."""

    kind: str
    value: Value
    gaps: tuple[Gap, ...] = ()

    @property
    def streamed(self) -> bool:
        """Whether jq is given one row at a time."""
        return self.kind != "JSON"


def fits_whole(data: bytes, size: int) -> bool:
    # One wide character widens every character of a Python string.
    if size > WHOLE_BYTES or (size > WHOLE_BYTES // 2 and not data.isascii()):
        return False
    containers = data.count(b"{") + data.count(b"[")
    return sum(map(data.count, b",;\t\n")) + 4 * containers <= WHOLE_VALUES

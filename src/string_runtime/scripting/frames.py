"""What a script's process and the runtime say to each other.

A frame is two lengths, a JSON object and some bytes. It is JSON because the process may be
confined, so nothing that it sends is trusted.
"""

import json
import struct
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from os import PathLike, fspath
from typing import Any, NamedTuple

LENGTHS = struct.Struct(">II")


class Frame(NamedTuple):
    fields: Mapping[str, Any]
    data: bytes = b""

    def head(self) -> bytes:
        """All that comes before `data`."""
        fields = to_json(self.fields).encode(errors="backslashreplace")
        return LENGTHS.pack(len(fields), len(self.data)) + fields


def to_json(value: object) -> str:
    """Raises `TypeError` or `ValueError` for what JSON cannot say."""
    return json.dumps(
        value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain
    )


def _plain(value: object) -> object:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, Decimal) and value.is_finite():
        # A number wherever that loses no digit.
        return float(value) if Decimal(repr(float(value))) == value else str(value)
    if isinstance(value, set | frozenset | range | type({}.keys()) | type({}.values())):
        return list(value)
    if isinstance(value, Enum):
        return value.value
    if fields := getattr(type(value), "__dataclass_fields__", None):
        return {name: getattr(value, name) for name in fields}
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")

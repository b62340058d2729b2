"""Where each reply that was cut, and each page of a list, goes on."""

import json
import zlib
from typing import NamedTuple

from string_runtime.body import KIB, Body
from string_runtime.store.database import Database
from string_runtime.store.shortcuts import held_number

_KEPT = 256
# Begins the target of a list's next page. No command can hold a line break there.
_TRAIL = "\npage "


class Rest(NamedTuple):
    """What `/more` shows next: bytes of held result `number` or, when that is 0, of `address`.

    carry:        What must open the next part, such as a table's header.
    read:         Read marks, to be completed once the last part has been shown.
    address:      Where the data behind the text is.
    beginning:    A checksum that tells a file which has only grown from one that was rewritten.
    interrupted:  Another reply has come between.
    rendered:     The text is a view of the data, and not the data itself.
    """

    number: int
    start: int
    end: int
    form: str
    carry: str = ""
    read: str | None = None
    address: str = ""
    beginning: int = 0
    interrupted: bool = False
    rendered: bool = False

    @property
    def target(self) -> str:
        """Its name after `/more`. Two replies about one file have different names."""
        if self.number and not held_number(self.address):
            return f"@out-{self.number}"
        return self.address


def beginning_of(body: Body) -> int:
    return zlib.crc32(body.read(0, 8 * KIB))


def save_cursor(database: Database, topic: int, rest: Rest) -> None:
    _save(database, topic, rest.target, rest.address, json.dumps(rest))


def save_trail(database: Database, topic: int, address: str, trail: str) -> None:
    """Keep the way on from the page at `address`, which is now the topic's latest. An empty
    address says that the latest list has ended."""
    if address:
        _save(database, topic, _TRAIL + address, "", trail)
    _save(database, topic, _TRAIL, "", address)


def find_trail(database: Database, topic: int, address: str) -> str | None:
    database.flush()
    select = "SELECT rest FROM cursors WHERE topic = ? AND target = ?"
    trail: str | None = database.value(select, topic, _TRAIL + address) if address else None
    return trail


def latest_page(database: Database, topic: int, rival: Rest | None) -> str:
    """The address of the topic's latest page of a list, unless `rival` was cut after it."""
    database.flush()
    select = (
        "SELECT target, rest FROM cursors WHERE topic = ? AND target IN (?, ?) ORDER BY id DESC"
    )
    newest = database.execute(select, topic, _TRAIL, rival.target if rival else "").fetchone()
    return str(newest[1]) if newest and newest[0] == _TRAIL else ""


def _save(database: Database, topic: int, target: str, address: str, rest: str) -> None:
    database.later(
        "INSERT OR REPLACE INTO cursors SELECT NULL, id, ?, ?, ? FROM topics WHERE id = ?",
        (target, address, rest, topic),
    )
    database.later(
        "DELETE FROM cursors WHERE id IN"
        " (SELECT id FROM cursors WHERE topic = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
        (topic, _KEPT),
    )


def drop_cursor(database: Database, topic: int, rest: Rest) -> None:
    database.later("DELETE FROM cursors WHERE topic = ? AND target = ?", (topic, rest.target))


def find_cursor(database: Database, topic: int, name: str) -> Rest | None:
    """The newest with that target or address."""
    database.flush()
    select = "SELECT rest FROM cursors WHERE topic = ? AND ? IN (target, address) ORDER BY id DESC"
    stored = database.value(select, topic, name)
    return Rest(*json.loads(stored)) if stored else None

"""What an update is held to: the app's first key, and the powers that its secrets were given to.

A power is a phrase, such as `shell`, `host api.example` or `$TOKEN`. Gains count from the last
version that was accepted, so a second update cannot make the first one's gains look old.
"""

import json
from collections.abc import Collection
from typing import NamedTuple

from string_runtime.store.database import Database
from string_runtime.trust.secrets import Owner, Secrets
from string_runtime.trust.signing import BadSignature, key_name

_ROW = "agent = ? AND app = ? AND source = ?"


class Standing(NamedTuple):
    """Of a version just installed. `key` is empty when it is unsigned."""

    key: bytes
    gained: tuple[str, ...]
    locked: bool


class Updates:
    def __init__(self, database: Database) -> None:
        self._database = database

    def check_key(self, owner: Owner, key: bytes) -> None:
        select = "SELECT key FROM pinned_keys WHERE agent = ? AND app = ?"
        if (pinned := self._database.value(select, *owner[:2])) and pinned != key:
            now = f"is signed by key {key_name(key)}" if key else "is not a signed copy"
            raise BadSignature(
                f"Not installed: {owner.app} is pinned to key {key_name(pinned)}, and this {now}. "
                "If the user trusts the change, uninstall it first; that drops its stored values.",
                f"/open app:{owner.app}",
            )

    def record(self, owner: Owner, key: bytes, powers: Collection[str]) -> Standing:
        """Call in the transaction that installs the version."""
        if key:
            pin = "INSERT OR IGNORE INTO pinned_keys VALUES (?, ?, ?)"
            self._database.execute(pin, *owner[:2], key)
        known = self._list("accepted", owner)
        gained = self.gains(owner, powers)
        locked = bool(gained) and Secrets(self._database).holds_any(owner)
        accepted = known if locked and known is not None else list(powers)
        self._write(owner, accepted, gained if locked else [])
        return Standing(key, tuple(gained), locked)

    def gains(self, owner: Owner, powers: Collection[str]) -> list[str]:
        known = self._list("accepted", owner)
        return [] if known is None else [power for power in powers if power not in known]

    def unaccepted(self, owner: Owner) -> list[str]:
        return self._list("gained", owner) or []

    def accept(self, owner: Owner, powers: Collection[str]) -> None:
        """Only what the person was shown: the app may have been updated while they read it."""
        with self._database.transaction(synced=True):
            waiting, accepted = self.unaccepted(owner), self._list("accepted", owner) or []
            accepted += (power for power in waiting if power in powers)
            self._write(owner, accepted, [power for power in waiting if power not in powers])

    def hand_over(self, owner: Owner, holder: str) -> None:
        """Copy an app's secrets to another holder's install of it, with what guards them."""
        with self._database.transaction(synced=True):
            self._database.execute(
                "INSERT OR REPLACE INTO app_powers SELECT ?, app, source, accepted, gained "
                f"FROM app_powers WHERE {_ROW}",
                holder,
                *owner,
            )
            Secrets(self._database).copy(owner, holder)

    def forget(self, agent: str, app: str) -> None:
        """The secrets go in the same transaction, so that none outlives what guarded it."""
        with self._database.transaction(synced=True):
            for table in ("pinned_keys", "app_powers"):
                self._database.execute(
                    f"DELETE FROM {table} WHERE agent = ? AND app = ?", agent, app
                )
            Secrets(self._database).forget(agent, app)

    def _list(self, column: str, owner: Owner) -> list[str] | None:
        text = self._database.value(f"SELECT {column} FROM app_powers WHERE {_ROW}", *owner)
        return None if text is None else list(json.loads(text))

    def _write(self, owner: Owner, accepted: list[str], gained: list[str]) -> None:
        insert = "INSERT OR REPLACE INTO app_powers VALUES (?, ?, ?, ?, ?)"
        self._database.execute(insert, *owner, json.dumps(accepted), json.dumps(gained))

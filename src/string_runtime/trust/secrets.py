"""Stored `$NAME` values. Each belongs to one holder's app, as installed from one source."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from string_runtime.store.database import Database
from string_runtime.store.holders import agent_of
from string_runtime.store.packages import Package
from string_runtime.trust.masking import Masker
from string_runtime.trust.randomness import is_ordinary_word

_SETTING_NAMES = """
    BRANCH CITY COUNTRY CURRENCY LANGUAGE LOCALE MODEL ORG OWNER PROJECT REGION REPO TIMEZONE UNITS
"""
SETTINGS = frozenset(_SETTING_NAMES.split())

# Any agent may look up another's webhook, which masking it would prevent.
_MASKED = """SELECT agent, app, name, value FROM secrets WHERE NOT plain AND NOT EXISTS (
    SELECT 1 FROM agents WHERE webhook != '' AND value GLOB 'http://127.0.0.1:*/webhook/' || webhook
)"""


class Owner(NamedTuple):
    """`source` is empty for an app that is not installed yet; its first install then adopts it."""

    holder: str
    app: str
    source: str

    @classmethod
    def of(cls, package: Package) -> "Owner":
        return cls(package.holder, package.name, package.source)

    @property
    def agent(self) -> str:
        return agent_of(self.holder)


_NOBODY = Owner("", "", "")


class Stored(NamedTuple):
    """A `plain` value is a setting, which may be shown. `hosts` pins a linked app's secret."""

    value: str
    plain: bool
    hosts: tuple[str, ...]


class Secrets:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._maskers: dict[tuple[str, str], Masker] = {}
        self._passing: deque[tuple[str, str, str, str]] = deque(maxlen=100)

    def set(
        self,
        owner: Owner,
        name: str,
        value: str,
        config: str = "",
        plain: bool | None = None,
        hosts: Iterable[str] = (),
    ) -> bool:
        """Store a value, synced to disk, and return whether it counts as a setting."""
        plain = name in SETTINGS if plain is None else plain
        row = (*owner, config, name, value, plain, " ".join(hosts))
        self._change("INSERT OR REPLACE INTO secrets VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)
        return plain

    def unset(self, owner: Owner, name: str, config: str = "") -> bool:
        where = "agent = ? AND app = ? AND config = ? AND name = ?"
        return self._change(f"DELETE FROM secrets WHERE {where}", *owner[:2], config, name) > 0

    def forget(self, agent: str, app: str) -> None:
        self._change("DELETE FROM secrets WHERE agent = ? AND app = ?", agent, app)

    def copy(self, owner: Owner, holder: str) -> None:
        """Give another holder's install of the same app all of these values that it lacks."""
        self._change(
            "INSERT OR IGNORE INTO secrets SELECT ?4, app, ?3, config, name, value, plain, hosts "
            "FROM secrets WHERE agent = ?1 AND app = ?2 AND source IN (?3, '')",
            *owner,
            holder,
        )

    def holds_any(self, owner: Owner) -> bool:
        """Whether the app has a secret, in any config. Settings do not count."""
        where = "agent = ? AND app = ? AND source IN (?, '') AND NOT plain"
        return bool(self._database.value(f"SELECT 1 FROM secrets WHERE {where}", *owner))

    def entries(self, owner: Owner, config: str = "") -> dict[str, Stored]:
        """The app's values, overlaid by those of `config`."""
        rows = self._database.execute(
            "SELECT source, name, value, plain, hosts FROM secrets WHERE agent = ? AND app = ? "
            "AND source IN (?, '') AND config IN ('', ?) ORDER BY config, source",
            *owner,
            config,
        ).fetchall()
        if owner.source and any(not row[0] for row in rows):
            adopt = "UPDATE OR IGNORE secrets SET source = ?3 WHERE agent = ?1 AND app = ?2"
            self._change(f"{adopt} AND source = ''", *owner)
        return {row[1]: Stored(row[2], bool(row[3]), tuple(row[4].split())) for row in rows}

    def values(self, owner: Owner, config: str = "") -> dict[str, str]:
        return {name: entry.value for name, entry in self.entries(owner, config).items()}

    @property
    def masker(self) -> Masker:
        """Masks every agent's secrets, since any of them can turn up in a file or a shell.

        Ordinary words are left out: `password` is far more often not the secret.
        """
        return self.masker_for("", "")

    def masker_for(self, agent: str, app: str) -> Masker:
        """The masker of an app's results, which also masks the app's own ordinary words."""
        # A reload from another thread replaces the cache, and so drops what is built meanwhile.
        maskers = self._maskers
        app = app.lower()
        if (agent, app) not in maskers:
            keys, words = [], []
            for row in [*self._database.execute(_MASKED), *self._passing]:
                holder, its_app, name, value = row
                if not is_ordinary_word(value.strip()):
                    keys.append((name, value))
                elif app and (agent_of(holder), its_app.lower()) == (agent, app):
                    words.append((name, value))
            if ("", "") not in maskers:
                maskers["", ""] = Masker(keys)
            maskers[agent, app] = Masker(keys + words) if words else maskers["", ""]
        return maskers[agent, app]

    def mask(self, text: str) -> str:
        return self.masker.text(text)

    def conceal(self, name: str, value: str, owner: Owner = _NOBODY) -> None:
        """Mask a value that is not stored, such as an access token. A word needs its `owner`."""
        self._passing.append((owner.agent, owner.app, name, value))
        self.reload()

    def reload(self) -> None:
        self._maskers = {}

    def _change(self, sql: str, *values: object) -> int:
        self.reload()
        with self._database.transaction(synced=True):
            return self._database.execute(sql, *values).rowcount

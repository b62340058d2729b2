"""Which of the caller's variables a server gets because its host used to give them to it.

Only `string setup` records this. Neither a page nor a command can, since it hands out credentials.
"""

import json
from collections.abc import Sequence

from string_runtime.store.database import Database


def keep_variables(database: Database, holder: str, source: str, patterns: Sequence[str]) -> None:
    insert = "INSERT OR REPLACE INTO host_environments (agent, source, names) VALUES (?, ?, ?)"
    database.execute(insert, holder, source, json.dumps(patterns))


def kept_variables(database: Database, holder: str, source: str) -> tuple[str, ...]:
    select = "SELECT names FROM host_environments WHERE agent = ? AND source = ?"
    return tuple(json.loads(database.value(select, holder, source) or "[]"))

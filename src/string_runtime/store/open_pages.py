"""The remote page that each topic has open, so that an action runs as the agent saw it."""

import json
from typing import Any

from string_runtime.store.database import Database
from string_runtime.store.topics import Topic


def keep_page(database: Database, topic: Topic, about: dict[str, Any], body: bytes) -> None:
    database.later(
        "INSERT OR REPLACE INTO open_pages SELECT id, ?, ? FROM topics WHERE id = ?",
        (json.dumps(about), body, topic.id),
    )


def kept_page(database: Database, topic: Topic) -> tuple[dict[str, Any], bytes] | None:
    database.flush()
    select = "SELECT about, body FROM open_pages WHERE topic = ?"
    row = database.execute(select, topic.id).fetchone()
    return (json.loads(row[0]), row[1]) if row else None

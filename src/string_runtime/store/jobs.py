"""Commands that were answered `RUNNING`, kept so that `/wait` has an answer after a restart."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from string_runtime.store.database import Database


class JobOutcome(NamedTuple):
    """How one ended. `held` is the number of its data, or 0 when it gave none."""

    status: str
    code: str | None
    hints: Sequence[str]
    held: int
    stderr: str


def save_job(
    database: Database, topic: int, number: int, label: str, outcome: JobOutcome | None
) -> None:
    database.later(
        "INSERT OR REPLACE INTO jobs SELECT id, ?, ?, ? FROM topics WHERE id = ?",
        (number, label, outcome and json.dumps(outcome), topic),
    )


def drop_job(database: Database, topic: int, number: int) -> None:
    database.later("DELETE FROM jobs WHERE topic = ? AND number = ?", (topic, number))


def stored_jobs(database: Database, topic: int) -> dict[int, tuple[str, JobOutcome | None]]:
    """The label and outcome of each, by number, oldest first."""
    database.flush()
    select = "SELECT number, label, outcome FROM jobs WHERE topic = ? ORDER BY number"
    return {
        number: (label, JobOutcome(*json.loads(outcome)) if outcome else None)
        for number, label, outcome in database.execute(select, topic)
    }

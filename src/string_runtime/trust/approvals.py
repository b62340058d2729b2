"""Questions for a person, and the answers that are remembered."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from string_runtime.store.database import Database

LIFETIME = 3600
WAITING, YES, NO = 0, 1, -1


@dataclass(frozen=True, slots=True)
class Question:
    """`id` is a digest of exactly what would run. `app` is set when a yes may last."""

    id: str
    agent: str
    text: str
    app: str = ""
    source: str = ""
    action: str = ""

    @property
    def choices(self) -> dict[str, str]:
        """The answers that mean yes, and what each one allows."""
        lasting = {
            "action": f"always allow {self.app}.{self.action}",
            "app": f"always allow every action of {self.app}",
        }
        return {"once": "allow this once"} | (lasting if self.app else {})


Ask = Callable[[Question], Awaitable[str | None]]
"""Asks a person. Any answer but one of the choices is no; None says that nobody is there."""


class Approvals:
    def __init__(self, database: Database) -> None:
        self._database = database

    def is_granted(self, question: Question) -> bool:
        return bool(
            self._database.value(
                "SELECT 1 FROM grants "
                "WHERE agent = ? AND app = ? AND source = ? AND action IN ('', ?)",
                question.agent,
                question.app,
                question.source,
                question.action,
            )
        )

    def take(self, question: Question, answer: int) -> bool:
        """Use up that answer, if it was given for one try."""
        used = "DELETE FROM approvals WHERE id = ? AND allowed = ? AND asked > ?"
        since = time.time() - LIFETIME
        return self._database.execute(used, question.id, answer, since).rowcount > 0

    def put(self, question: Question, answer: int = WAITING) -> None:
        with self._database.transaction():
            self._database.execute("DELETE FROM approvals WHERE asked < ?", time.time() - LIFETIME)
            self._database.execute(
                "INSERT OR REPLACE INTO approvals VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                question.id,
                question.agent,
                time.time(),
                question.text,
                question.app,
                question.source,
                question.action,
                answer,
            )

    def waiting(self) -> list[Question]:
        rows = self._database.execute(
            "SELECT id, agent, text, app, source, action FROM approvals "
            "WHERE NOT allowed AND asked > ? ORDER BY asked",
            time.time() - LIFETIME,
        )
        return [Question(*row) for row in rows]

    def answer(self, question: Question, choice: str) -> None:
        """Settle a waiting question, for the command's next try."""
        self._database.execute("DELETE FROM approvals WHERE id = ?", question.id)
        if choice in ("once", "no"):
            self.put(question, YES if choice == "once" else NO)
        else:
            self.remember(question, choice)

    def remember(self, question: Question, choice: str) -> None:
        if choice != "once" and choice in question.choices:
            action = question.action if choice == "action" else ""
            insert = "INSERT OR IGNORE INTO grants VALUES (?, ?, ?, ?)"
            self._database.execute(insert, question.agent, question.app, question.source, action)

    def grants(self) -> list[tuple[str, str, str]]:
        """Agent, app and action."""
        select = "SELECT agent, app, action FROM grants ORDER BY agent, app, action"
        return self._database.execute(select).fetchall()

    def revoke(self, app: str) -> int:
        return self._database.execute("DELETE FROM grants WHERE app = ?", app).rowcount

"""Questions for a person, and the answers that are remembered."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from string_runtime.store.database import Database

LIFETIME = 3600
# A project's session, which the command line uses, never ends by itself.
SESSION_HOURS = 12
SHORT_ID = 8
WAITING, NO, ONCE, MESSAGE, SESSION = "", "no", "once", "message", "session"


class Subject(NamedTuple):
    """What a lasting yes is for: an app's action, or all of its actions if `action` is empty.

    Without an `app` it is one exact effect: `source` is its digest, and `action` its name.
    """

    app: str = ""
    source: str = ""
    action: str = ""

    @property
    def name(self) -> str:
        return f"{self.app}.{self.action or '*'}" if self.app else self.action


@dataclass(frozen=True, slots=True)
class Question:
    """
    id:       A digest of exactly what would run.
    subject:  Empty if no yes may last.
    covers:   A digest of each command that `text` shows, if one yes may be for them all.
    summary:  What matters most, in one line.
    """

    id: str
    agent: str
    text: str
    session: str = ""
    subject: Subject = Subject()  # noqa: RUF009  (it is frozen)
    covers: tuple[str, ...] = ()
    summary: str = ""

    @property
    def command(self) -> str:
        """What a person runs to answer it."""
        return f"string approve {self.id[:SHORT_ID]}"

    @property
    def choices(self) -> dict[str, str]:
        """The answers that mean yes, and what each one allows. The first is the usual one."""
        choices, subject = {}, self.subject
        if len(self.covers) > 1:
            choices[MESSAGE] = f"allow these {len(self.covers)} commands"
        elif self.covers:
            choices[MESSAGE] = "allow this script, with all of its calls"
        choices[ONCE] = "allow only this step" if self.covers else "allow this once"
        if subject.app:
            choices[SESSION] = f"allow {subject.name} for this session"
            choices["action"] = f"always allow {subject.name}"
            choices["app"] = f"always allow every action of {subject.app}"
        elif subject.source:
            choices[SESSION] = f"allow exactly this for this session: {subject.name}"
            choices["always"] = "always allow exactly this"
        return choices

    def is_yes(self, choice: str) -> bool:
        """In a message of one command, a yes for the message is one for that command."""
        return choice == MESSAGE or choice in self.choices


class GivenAnswer(NamedTuple):
    """`covers` is that of the question as the person saw it."""

    choice: str
    covers: tuple[str, ...] = ()


class Grant(NamedTuple):
    agent: str
    subject: Subject
    session: str


Ask = Callable[[Question], Awaitable[str | None]]
"""Asks a person. Any answer but one of the choices is no; None says that nobody answered."""


class Approvals:
    def __init__(self, database: Database) -> None:
        self._database = database

    def is_granted(self, question: Question) -> bool:
        return bool(
            self._database.value(
                "SELECT 1 FROM grants WHERE agent = ? AND app = ? AND source = ? "
                "AND (app = '' OR action IN ('', ?)) "
                "AND (session = '' OR session = ? AND until > ?)",
                question.agent,
                *question.subject,
                question.session,
                time.time(),
            )
        )

    def take(self, question: Question) -> GivenAnswer | None:
        """Use up the answer that was given for one try, if there is one."""
        with self._database.transaction():
            row = self._database.execute(
                "SELECT choice, covers FROM approvals WHERE id = ? AND choice != '' AND asked > ?",
                question.id,
                time.time() - LIFETIME,
            ).fetchone()
            if not row:
                return None
            self.withdraw(question)
        return GivenAnswer(row[0], tuple(row[1].split()))

    def answer_so_far(self, question: Question) -> GivenAnswer | None:
        """`take`, for a question that has been waiting, and may have got a lasting yes."""
        if self.is_granted(question):
            self.withdraw(question)
            return GivenAnswer(ONCE)
        return self.take(question)

    def put(self, question: Question, choice: str = WAITING) -> None:
        with self._database.transaction():
            self._database.execute("DELETE FROM approvals WHERE asked < ?", time.time() - LIFETIME)
            self._database.execute(
                "INSERT OR REPLACE INTO approvals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                question.id,
                question.agent,
                time.time(),
                question.text,
                *question.subject,
                question.session,
                " ".join(question.covers),
                choice,
            )

    def withdraw(self, question: Question) -> None:
        self._database.execute("DELETE FROM approvals WHERE id = ?", question.id)

    def waiting(self) -> list[Question]:
        rows = self._database.execute(
            "SELECT id, agent, text, session, covers, app, source, action FROM approvals "
            "WHERE choice = '' AND asked > ? ORDER BY asked",
            time.time() - LIFETIME,
        )
        return [
            Question(id, agent, text, session, Subject(*subject), tuple(covers.split()))
            for id, agent, text, session, covers, *subject in rows
        ]

    def answer(self, question: Question, choice: str) -> None:
        """Settle a waiting question, for the command's next try."""
        if not question.is_yes(choice):
            self.put(question, NO)
        elif choice in (ONCE, MESSAGE):
            self.put(question, choice)
        else:
            with self._database.transaction():
                self.withdraw(question)
                self.grant(question, choice)

    def grant(self, question: Question, choice: str) -> None:
        """Keep a yes that outlasts its message."""
        subject, session, until = question.subject, "", None
        if choice == "app":
            subject = subject._replace(action="")
        if choice == SESSION:
            session, until = question.session, time.time() + SESSION_HOURS * 3600
        self._database.execute("DELETE FROM grants WHERE until < ?", time.time())
        insert = "INSERT OR REPLACE INTO grants VALUES (?, ?, ?, ?, ?, ?)"
        self._database.execute(insert, question.agent, *subject, session, until)

    def grants(self) -> list[Grant]:
        rows = self._database.execute(
            "SELECT agent, session, app, source, action FROM grants "
            "WHERE session = '' OR until > ? ORDER BY agent, app, action",
            time.time(),
        )
        return [Grant(agent, Subject(*subject), session) for agent, session, *subject in rows]

    def revoke(self, name: str) -> int:
        """`name` is an app's, or the id of a grant that is for no app."""
        delete = "DELETE FROM grants WHERE app = ?1 OR (app = '' AND substr(source, 1, ?2) = ?1)"
        return self._database.execute(delete, name, SHORT_ID).rowcount

    def end_session(self, agent: str, session: str) -> None:
        delete = "DELETE FROM grants WHERE agent = ? AND session = ? AND session != ''"
        self._database.execute(delete, agent, session)

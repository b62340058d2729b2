"""A run of the staging study: it shows tasks a sheet at a time, and logs the choices.

`RUN/choose` runs this file as a script, so it imports only the standard library. A run's folder
holds String's recorded replies and the tasks' requests, and never the right answers.

- A choice must be something that the task's own views have offered.
- A choice that has a view shows it. An action that has none, or is chosen again, ends the task.
"""

import json
import re
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

SHEET_CHARACTERS = 28_000
MOST_CHOICES = 8
GIVE_UP = "none"
FINISHED = "All tasks are finished."
_CONTINUED = "\n[This sheet goes on. Send no choices yet, to read the rest.]"
_LINE = re.compile(r"\W*(?:task )?(\d+)\W+([^\s`]+)\W*", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class View:
    """A reply, with the apps or pages and the actions that it offers, each by its full name."""

    text: str
    places: list[str] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Walk:
    """One task's way through the views. `path` names those it has come to, from its first."""

    request: str
    path: list[str]
    is_shown: bool = False
    first_action: str | None = None
    answer: str | None = None


@dataclass(slots=True)
class Run:
    """`walks` are by task number. `unread` is the rest of a sheet that one reply cannot hold."""

    condition: str
    views: dict[str, View]
    walks: dict[str, Walk]
    unread: str = ""

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / "run.json"
        if not path.exists():
            raise SystemExit(f"{folder} is not a run. Make one with `start`.")
        saved = json.loads(path.read_bytes())
        views = {name: View(**view) for name, view in saved["views"].items()}
        walks = {number: Walk(**walk) for number, walk in saved["walks"].items()}
        return cls(saved["condition"], views, walks, saved["unread"])

    def save(self, folder: Path) -> None:
        draft = folder / "run.new"
        draft.write_text(json.dumps(asdict(self)), encoding="utf-8")
        draft.replace(folder / "run.json")

    def take(self, lines: str) -> str:
        """Records a choice for each line, and gives what to read next."""
        refused = [line for line in lines.splitlines() if line.strip() and not self._choose(line)]
        text = "".join(f"Not recorded: {line[:80]}\n" for line in refused)
        text += self.unread or self._next_sheet()
        self.unread = text[SHEET_CHARACTERS:]
        if self.unread:
            return text[:SHEET_CHARACTERS] + _CONTINUED
        return text

    def _choose(self, line: str) -> bool:
        match = _LINE.fullmatch(line)
        if not match or match[1] not in self.walks:
            return False
        walk = self.walks[match[1]]
        if not walk.is_shown or walk.answer:
            return False
        if match[2] == GIVE_UP:
            walk.answer = GIVE_UP
            return True
        name = self._offered(walk, match[2])
        if not name:
            return False

        if any(name in self.views[seen].actions for seen in walk.path):
            walk.first_action = walk.first_action or name
            if name not in self.views or name in walk.path:
                walk.answer = name
                return True
        if len(walk.path) >= MOST_CHOICES:
            walk.answer = GIVE_UP
            return True
        walk.path.append(name)
        walk.is_shown = False
        return True

    def _offered(self, walk: Walk, word: str) -> str | None:
        """The full name. Without its app, a page or action is sought in the latest view first."""
        word = re.sub(r"^/?(app:|tool:|act\.)", "", word)
        views = [self.views[seen] for seen in reversed(walk.path)]
        offers = [name for view in views for name in (*view.places, *view.actions)]
        if word in offers:
            return word
        return next((name for name in offers if name.endswith((f"/{word}", f".{word}"))), None)

    def _next_sheet(self) -> str:
        """All of a sheet is answered before the next, so that a choice follows its own view."""
        unfinished = {number: walk for number, walk in self.walks.items() if not walk.answer}
        waiting = [number for number, walk in unfinished.items() if walk.is_shown]
        if waiting:
            return f"Choose from what was shown for these tasks: {', '.join(waiting)}."
        sheet = ""
        for number, walk in unfinished.items():
            entry = f"## Task {number}: {walk.request}\n{self.views[walk.path[-1]].text}\n\n"
            if sheet and len(sheet) + len(entry) > SHEET_CHARACTERS:
                break
            sheet += entry
            walk.is_shown = True
        return sheet.rstrip() or FINISHED


def exchange(folder: Path, lines: str) -> str:
    """One round, which is logged to `RUN/log.jsonl`."""
    run = Run.load(folder)
    reply = run.take(lines)
    run.save(folder)
    with (folder / "log.jsonl").open("a", encoding="utf-8") as log:
        log.write(json.dumps({"choices": lines, "reply": reply}) + "\n")
    return reply


if __name__ == "__main__":
    print(exchange(Path(sys.argv[1]), sys.stdin.read()))

"""`kill -9` at random moments under webhooks, `/set`, edits and installs.

After each kill, everything that was confirmed must be there, and the one change that was under
way must be there whole or not at all. Usage: python -m benchmarks.crash [ROUNDS [SEED]]
"""

import itertools
import os
import random
import re
import signal
import sqlite3
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from benchmarks.load import Client, Poster
from benchmarks.measure import Scratch, print_table, scratch_daemon

_LONGEST_ROUND = 0.3
_APP = """---
name: {name}
type: app
---
# Version {number}

```act.show
CLI {command}
```
"""


class Work:
    """Numbered changes, one at a time. `done` is the last that was confirmed."""

    def __init__(self, scratch: Scratch, name: str) -> None:
        self.scratch, self.name = scratch, name
        self.done = self.confirmed = self.unconfirmed_but_there = 0

    def begin(self, client: Client) -> None:
        self.change(client, 0)

    def change(self, client: Client, number: int) -> None:
        raise NotImplementedError

    def found(self, client: Client) -> int:
        """The number of the last change that is there."""
        raise NotImplementedError

    def until_killed(self, start: threading.Barrier) -> None:
        with Client(self.scratch) as client, suppress(OSError):
            for turn in itertools.count():
                self.change(client, self.done + 1)
                self.done += 1
                self.confirmed += 1
                if not turn:  # everything is loaded, so the kill will meet real work
                    start.wait()

    def verify(self, client: Client) -> None:
        found = self.found(client)
        assert found - self.done in (0, 1), f"{self.name}: {self.done} confirmed, {found} found"
        self.unconfirmed_but_there += found - self.done
        self.done = found


class Variables(Work):
    def change(self, client: Client, number: int) -> None:
        client(self.name, f"/set {{n}} = value-{number}")

    def found(self, client: Client) -> int:
        return _number(client(self.name, "/set"))


class Secrets(Work):
    def begin(self, client: Client) -> None:
        (path := self.scratch.workspace / "keeper.md").write_text(
            _APP.format(name="keeper", number=0, command="echo $KEY | sed s/secret/value/"), "utf-8"
        )
        client(self.name, f"/install {path}")
        super().begin(client)

    def change(self, client: Client, number: int) -> None:
        client("app:keeper", f"/set $KEY = secret-{number}")

    def found(self, client: Client) -> int:
        return _number(client("app:keeper", "/act.show"))


class Edits(Work):
    def begin(self, client: Client) -> None:
        client(self.name, f"/write edited.txt\n{self._text(0)}")

    def change(self, client: Client, number: int) -> None:
        client(self.name, f"/replace edited.txt\nvalue-{number - 1}.\n---\nvalue-{number}.")

    def found(self, client: Client) -> int:
        path = self.scratch.workspace / "edited.txt"
        number = _number(text := path.read_text("utf-8"))
        assert text == self._text(number)
        assert not list(path.parent.glob(".*edited*")), "a temporary file was left"
        if number:
            client(self.name, "/undo")
            assert path.read_text("utf-8") == self._text(number - 1)
            self.change(client, number)
        return number

    def _text(self, number: int) -> str:
        return "before\n" * 500 + f"value-{number}.\n" + "after\n" * 500


class Installs(Work):
    def change(self, client: Client, number: int) -> None:
        (folder := self.scratch.workspace / "tides").mkdir(exist_ok=True)
        page = _APP.format(name="tides", number=number, command=f"echo value-{number}; cat ./a ./b")
        for name, text in {
            "string.md": page,
            "a": f"value-{number}\n",
            "b": f"value-{number}\n",
        }.items():
            (folder / name).write_text(text, "utf-8")
        client(self.name, "/install ./tides")

    def found(self, client: Client) -> int:
        numbers = re.findall(r"value-(\d+)", client(self.name, "/tool:tides.show"))
        assert len(numbers) == 3 and len(set(numbers)) == 1, f"a mixed install: {numbers}"
        return int(numbers[0])


class Events(Work):
    """Posts as a careful sender does: what was not confirmed is sent again, with the same key."""

    def begin(self, client: Client) -> None:
        self.url, self.ids = client.webhook(), dict[str, str]()
        super().begin(client)

    def change(self, client: Client, number: int) -> None:
        with Poster(self.url) as post:
            text = f"{self.name} {number}"
            self.ids[post(text, key=text)] = text

    def found(self, client: Client) -> int:
        there = self._stored()
        assert self.ids.items() <= there.items(), f"{self.name}: a confirmed event is lost"
        self.change(client, self.done + 1)
        assert self._stored() == self.ids, f"{self.name}: a retry made a second event"
        self.unconfirmed_but_there += len(there) == len(self.ids)
        self.done += 1
        return self.done

    def _stored(self) -> dict[str, str]:
        with closing(sqlite3.connect(self.scratch.root / "inbox.db")) as database:
            rows = database.execute("SELECT id, CAST(body AS TEXT) FROM events WHERE acked IS NULL")
            return {id: text for id, text in rows if text.startswith(f"{self.name} ")}


def _number(text: str) -> int:
    return int(re.findall(r"value-(\d+)", text)[0])


def crash(rounds: int, seed: int = 0) -> list[Work]:
    chance = random.Random(seed)
    with scratch_daemon() as scratch:
        kinds = {"webhook-1": Events, "webhook-2": Events, "variables": Variables}
        kinds |= {"secrets": Secrets, "edits": Edits, "installs": Installs}
        works = [kind(scratch, name) for name, kind in kinds.items()]
        with Client(scratch) as client:
            for work in works:
                work.begin(client)
        for _ in range(rounds):
            start = threading.Barrier(len(works) + 1, timeout=60)
            with ThreadPoolExecutor(len(works)) as pool:
                running = [pool.submit(work.until_killed, start) for work in works]
                start.wait()
                time.sleep(chance.uniform(0, _LONGEST_ROUND))
                os.kill(scratch.pid, signal.SIGKILL)
            for each in running:
                each.result()
            scratch.run("/topics")
            with Client(scratch) as client:
                for work in works:
                    work.verify(client)
        assert "ok     databases" in scratch.run("doctor", check=False)
    return works


if __name__ == "__main__":
    arguments = [int(word) for word in sys.argv[1:]] or [200]
    rows = [(each.name, each.confirmed, each.unconfirmed_but_there) for each in crash(*arguments)]
    print(f"{arguments[0]} kills, and nothing that was confirmed was lost.\n")
    print_table(("Work", "Confirmed", "Cut off, and there whole"), rows)

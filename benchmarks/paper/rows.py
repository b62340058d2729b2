"""Where the studies keep their rows."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).with_name("results")

Row = dict[str, Any]


class Results:
    """A JSON Lines file with a row for each trial, so that a stopped run goes on where it was."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            file.seek(0)
            # A last line without its end was cut by a crash.
            whole = b"".join(line for line in file if line.endswith(b"\n"))
            file.truncate(len(whole))
        self.rows: list[Row] = list(map(json.loads, whole.splitlines()))

    def where(self, **key: object) -> list[Row]:
        return [row for row in self.rows if key.items() <= row.items()]

    def add(self, row: Row) -> Row:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row, ensure_ascii=False) + "\n")
        self.rows.append(row)
        return row

    def once(self, trial: Callable[[], Row], **key: object) -> Row:
        """The row with that key; `trial` runs only if there is none."""
        return next(iter(self.where(**key)), None) or self.add(key | trial())

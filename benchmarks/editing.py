"""Edits over MCP, beside `edit_file` of the official file server: time and size of the reply."""

import itertools
import json
from collections.abc import Callable
from pathlib import Path

from benchmarks import peers
from benchmarks.measure import StdioServer, medians_ms, print_table, scratch_daemon, tokens

Edit = Callable[[Path, str, str], str]
WORDS = ("MARKER-ONE", "MARKER-TWO")


def text_file(size: int, end: str = "\n") -> str:
    rows = [f"{n:07} the quick brown fox jumps over a lazy dog{end}" for n in range(size // 50)]
    rows[len(rows) // 2] = WORDS[0] + end
    return "".join(rows)


def json_file(size: int) -> str:
    records = [{"id": n, "name": f"record {n}", "ok": True} for n in range(size // 68)]
    records[len(records) // 2]["name"] = WORDS[0]
    return json.dumps(records, indent=2)


CASES = {
    "5 KB of text": ("txt", lambda: text_file(5_000)),
    "10 MB of text": ("txt", lambda: text_file(10_000_000)),
    "10 MB of text, CRLF": ("txt", lambda: text_file(10_000_000, "\r\n")),
    "10 MB on one line": ("txt", lambda: text_file(10_000_000, " ")),
    "10 MB of JSON (String checks its syntax)": ("json", lambda: json_file(10_000_000)),
}


def toggling(edit: Edit, path: Path, replies: list[str]) -> Callable[[], None]:
    """Each run swaps one marker for the other, so that every run is a real edit."""
    swaps = itertools.cycle([WORDS, WORDS[::-1]])

    def run() -> None:
        replies[:] = [edit(path, *next(swaps))]

    return run


def compare(edits: dict[str, Edit], folder: Path, suffix: str, content: str) -> list[object]:
    replies: dict[str, list[str]] = {name: [] for name in edits}
    works = {}
    for name, edit in edits.items():
        (path := folder / f"{name}.{suffix}").write_bytes(content.encode())
        works[name] = toggling(edit, path, replies[name])
    times = medians_ms(works, runs=11 if len(content) > 100_000 else 101, warmup=2)
    return [*times.values(), *(f"{tokens(reply[0]):,}" for reply in replies.values())]


def main() -> None:
    with scratch_daemon() as scratch, scratch.mcp() as ours:
        environment = peers.peer_environment(scratch.root.parent / "home")
        with StdioServer(peers.server_filesystem(scratch.workspace), environment) as theirs:
            edits: dict[str, Edit] = {
                "string": lambda path, old, new: ours.call(
                    "string", topic="main", cmd=f"/replace {path}\n{old}\n---\n{new}"
                ),
                "peer": lambda path, old, new: theirs.call(
                    "edit_file", path=str(path), edits=[{"oldText": old, "newText": new}]
                ),
            }
            print_table(
                ["File", "String, ms", "edit_file, ms", "String, tokens", "edit_file, tokens"],
                (
                    [name, *compare(edits, scratch.workspace, suffix, make())]
                    for name, (suffix, make) in CASES.items()
                ),
            )


if __name__ == "__main__":
    main()

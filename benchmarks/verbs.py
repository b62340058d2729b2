"""Every verb through the CLI, MCP and Python, on a usual input and on one ten times larger.

    python -m benchmarks.verbs [WORD…]

Words choose the commands that hold them. A usual input is a page of 5 KB, a folder of 20 such
pages, an app of 10 actions, a text of 1 KB to write, and 10 events. Growth is the larger input's
time over the usual one's, through MCP: above 10, a verb grows faster than its input.

A second table has the features of `features.py`, on a small input and one 100 times larger.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from statistics import median

from benchmarks.features import FEATURES, Feature, Stage, staged
from benchmarks.load import Client, Poster
from benchmarks.measure import Scratch, print_table, scratch_daemon, seconds
from string_runtime import String
from tests.trust.every_verb import APP, IDLE, SAMPLES, Sample

Door = Callable[[str, str], object]

RUNS = 7
SCALES = (1, 10)
_PART = "## Part {n}\n\nThe key is on [page {n}](https://example.org/{n}). {prose}\n\n"
_ACTION = "```act.do{n}\nGET http://127.0.0.1:9/look/{n}\n  port: string (required)\n```\n"
# Where the tests' sample could not be repeated, or would take no notice of the input's size.
_REPEATABLE = {
    ("", "edit"): Sample("/edit notes.md\n$TEXT", before=("/write notes.md --force\n$TEXT.",)),
    ("", "write"): Sample("/write new.md\n$TEXT", before=("/exec rm -f new.md",)),
    ("", "append"): Sample("/append notes.md\n$TEXT"),
    ("", "undo"): Sample("/undo", before=("/append notes.md\n$TEXT",)),
    ("", "ls"): Sample("/ls pages"),
    ("", "grep"): Sample("/grep key pages"),
    ("", "set"): Sample("/set {note}\n$TEXT", before=("/set {note} = 1",)),
    ("event", "read"): Sample("/read $EVENT", topic="event"),
    ("event", "clear"): Sample("/clear --all", topic="event"),
    ("agent", "add"): Sample("/add ada", topic="agent", before=("/rm ada",)),
    ("agent", "set-home"): Sample("/set-home leo $HOME", topic="agent", before=("/add leo",)),
}
_LEFT_OUT = {("system", "stop")}


@dataclass(frozen=True, slots=True)
class Bench:
    """A daemon whose every input is `scale` times the usual size."""

    scratch: Scratch
    scale: int
    doors: dict[str, Door]
    client: Client

    def lay_out(self) -> None:
        actions = "".join(_ACTION.format(n=n) for n in range(10 * self.scale))
        self._write("tool1/string.md", f"---\nname: tool1\ntype: app\n---\n{APP}{actions}")
        self._write("long.txt", "a line of text\n" * 3000 * self.scale)
        for number in range(20 * self.scale):
            self._write(f"pages/{number}.md", _page(1))
        self.client("main", "/install ./tool1")

    def median_ms(self, door: str, sample: Sample) -> float:
        return 1000 * median([self._seconds(self.doors[door], sample) for _ in range(RUNS)])

    def feature_ms(self, door: str, feature: Feature, stage: Stage) -> float:
        """The first run is left out, since it pays for imports and installs."""
        times = []
        for _ in range(1 + RUNS):
            with feature(stage) as cmd:
                times.append(seconds(partial(self.doors[door], "main", cmd)))
        return 1000 * median(times[1:])

    def _seconds(self, door: Door, sample: Sample) -> float:
        self._write("notes.md", _page(self.scale))
        values = {
            "$TEXT": "The tide turns twice a day.\n" * 36 * self.scale,
            "$HOME": str(self.scratch.root.parent / "leo"),
            "$EVENT": self._post_events() if "event" in sample.topic + sample.cmd else "",
        }
        *before, cmd = (_filled(each, values) for each in (*sample.before, sample.cmd))
        for each in before:
            with suppress(RuntimeError):  # such as removing what the first run has yet to make
                door(sample.topic, each)

        def run() -> None:
            with suppress(*[RuntimeError] * (sample.cmd in IDLE)):
                door(sample.topic, cmd)

        took = seconds(run)
        if values["$EVENT"]:
            self.client("event", "/clear --all")
        return took

    def _post_events(self) -> str:
        with Poster(self.client.webhook()) as post:
            return str([post(f"Tide {n} has turned.") for n in range(10 * self.scale)][-1])

    def _write(self, name: str, text: str) -> None:
        (path := self.scratch.workspace / name).parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")


def _page(scale: int) -> str:
    parts = (
        _PART.format(n=n, prose="The tide turns twice a day. " * 15) for n in range(10 * scale)
    )
    return "# Notes\n\n[@site Site](https://example.org/)\n\n" + "".join(parts)


def _filled(command: str, values: dict[str, str]) -> str:
    for name, value in values.items():
        command = command.replace(name, value)
    return command


@contextmanager
def _bench(scale: int, scratch: Scratch) -> Iterator[Bench]:
    with (
        scratch.mcp() as mcp,
        String(root=scratch.root, workspace=scratch.workspace, env=scratch.env) as python,
        Client(scratch) as client,
    ):

        def through_python(topic: str, cmd: str) -> None:
            if not (reply := python.execute(topic, cmd)).ok:
                raise RuntimeError(reply.content)

        doors: dict[str, Door] = {
            "CLI": scratch.run,
            "MCP": lambda topic, cmd: mcp.call("string", topic=topic, cmd=cmd),
            "Python": through_python,
        }
        bench = Bench(scratch, scale, doors, client)
        bench.lay_out()
        yield bench


def _rows(benches: list[Bench], words: list[str]) -> Iterator[list[object]]:
    for key, sample in (SAMPLES | _REPEATABLE).items():
        name = f"{sample.topic} {sample.cmd.splitlines()[0]}".replace("|", "\\|")
        if key in _LEFT_OUT or not any(word in name for word in words or [""]):
            continue
        usual, larger = (
            {door: each.median_ms(door, sample) for door in each.doors} for each in benches
        )
        label = f"`{name}`" + " (idle)" * (sample.cmd in IDLE)
        yield [label, *usual.values(), *larger.values(), larger["MCP"] / usual["MCP"]]


def _feature_rows(benches: list[Bench], words: list[str]) -> Iterator[list[object]]:
    with ExitStack() as stack:
        stages = [stack.enter_context(staged(each.scratch, each.scale**2)) for each in benches]
        for name, feature in FEATURES.items():
            if not any(word in name for word in words or [""]):
                continue
            small, large = (
                {door: bench.feature_ms(door, feature, stage) for door in bench.doors}
                for bench, stage in zip(benches, stages, strict=True)
            )
            yield [name, *small.values(), *large.values(), large["MCP"] / small["MCP"]]


def main(words: list[str]) -> None:
    with ExitStack() as stack:
        daemons = [stack.enter_context(scratch_daemon()) for _ in SCALES]
        benches = [stack.enter_context(_bench(*pair)) for pair in zip(SCALES, daemons, strict=True)]
        times = (f"{door}{size}, ms" for size in ("", " 10x") for door in benches[0].doors)
        print_table(["Topic and command", *times, "Growth"], _rows(benches, words))
        times = (f"{door}{size}, ms" for size in ("", " 100x") for door in benches[0].doors)
        print_table(["Feature", *times, "Growth"], _feature_rows(benches, words))


if __name__ == "__main__":
    main(sys.argv[1:])

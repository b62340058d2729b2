"""Random edits, outside changes, undos and restarts, against a model that keeps every byte.

The model gives each line an identity and remembers which one every topic saw under each number. An
accepted line edit must hit those very lines, and one may be refused only when it would not, or when
someone else has changed the file.
"""

import asyncio
import itertools
import os
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from string_runtime.api.runtime import Runtime
from string_runtime.calls.caller import Caller

TOPICS = st.sampled_from(["a", "a", "a", "b"])
PLACES = st.integers(0, 50)
COUNTS = st.integers(0, 3)
STYLES = st.sampled_from(
    [(b"", "utf-8"), (b"\xef\xbb\xbf", "utf-8"), (b"\xff\xfe", "utf-16-le"), (b"", "latin-1")]
)


@dataclass
class Known:
    """One topic's knowledge. `numbers` maps a line number to the identity seen there."""

    numbers: dict = field(default_factory=dict)
    content: bytes | None = None
    whole: bool = False
    disturbed: bool = False
    history: list = field(default_factory=list)


class Editing(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.path = self.folder / "f.txt"
        self.runner = asyncio.Runner()
        self.runtime = Runtime(self.folder / "root")
        self.serial = itertools.count()
        self.topics = {"a": Known(), "b": Known()}

    def teardown(self):
        self.runner.run(self.runtime.close())
        self.runner.close()
        shutil.rmtree(self.folder)

    @initialize(style=STYLES, end=st.sampled_from(["\n", "\r\n"]))
    def create(self, style, end):
        (self.bom, self.encoding), self.end = style, end
        self.lines = self.fresh(6, "Müller ")
        self.path.write_bytes(self.saved())
        for topic in self.topics:
            self.view(topic)

    def fresh(self, count, prefix=""):
        """Lines as (identity, text)."""
        return [(n, f"{prefix}<{n}> $& \\1") for n in itertools.islice(self.serial, count)]

    def saved(self):
        return self.bom + "".join(text + self.end for _, text in self.lines).encode(self.encoding)

    def send(self, topic, command, lines=()):
        known = self.topics[topic]
        if known.content not in (None, self.saved()):
            known.whole, known.disturbed = False, True
        message = command + "".join(f"{text}\n" for _, text in lines)
        return self.runner.run(self.runtime.execute(topic, message, Caller(workspace=self.folder)))

    def changed(self, topic, start, stop, new):
        known, before = self.topics[topic], list(self.lines)
        if len(new) == stop - start:
            new = [(old[0], text) for old, (_, text) in zip(before[start:stop], new, strict=True)]
        self.lines[start:stop] = new
        known.content = self.saved()
        known.history.append((before, known.content))

    def span(self, place, length):
        start = place % len(self.lines)
        # The first line stays, so that the file always shows which line end it uses.
        return max(1, start), min(len(self.lines), max(1, start) + 1 + length)

    @invariant()
    def the_file_is_the_model(self):
        assert self.path.read_bytes() == self.saved()

    @rule(topic=TOPICS)
    def view(self, topic):
        reply = self.send(topic, "/edit f.txt")
        assert f"\n{len(self.lines)} | " in reply.content
        known = self.topics[topic]
        known.numbers = {number: line[0] for number, line in enumerate(self.lines)}
        known.content, known.whole, known.disturbed = self.saved(), True, False

    @precondition(lambda self: len(self.lines) > 1)
    @rule(topic=TOPICS, place=PLACES, length=COUNTS, count=COUNTS)
    def replace_lines(self, topic, place, length, count):
        (start, stop), new, known = self.span(place, length), self.fresh(count), self.topics[topic]
        reply = self.send(topic, f"/replace f.txt:L{start + 1}-L{stop}\n", new)
        meant = [known.numbers.get(index) for index in (start, stop - 1)]
        there = [self.lines[index][0] for index in (start, stop - 1)]
        if reply.ok:
            assert known.content == self.saved()
            assert all(seen in (None, line) for seen, line in zip(meant, there, strict=True))
            self.changed(topic, start, stop, new)
        else:
            assert reply.code == "CONFLICT"
            assert meant != there or known.disturbed, reply.content
            self.view(topic)

    @precondition(lambda self: len(self.lines) > 1)
    @rule(topic=TOPICS, place=PLACES, length=COUNTS, count=COUNTS)
    def replace_text(self, topic, place, length, count):
        (start, stop), new = self.span(place, length), self.fresh(count)
        old = "".join(f"{text}\n" for _, text in self.lines[start:stop])
        if old.isascii() or self.encoding != "latin-1":
            assert self.send(topic, f"/replace f.txt\n{old}\n---\n", new).ok
            self.changed(topic, start, stop, new)

    @rule(topic=TOPICS)
    def append(self, topic):
        new = self.fresh(2)
        assert self.send(topic, "/append f.txt\n", new).ok
        self.changed(topic, len(self.lines), len(self.lines), new)

    @rule(topic=TOPICS, count=st.integers(1, 6))
    def write(self, topic, count):
        new, known = self.fresh(count), self.topics[topic]
        reply = self.send(topic, "/write f.txt\n", new)
        lossy = self.encoding == "latin-1" and not self.saved().isascii()
        assert reply.ok == (known.whole and not lossy), reply.content
        if reply.ok:
            self.changed(topic, 0, len(self.lines), new)
            self.view(topic)

    @rule(topic=TOPICS)
    def undo(self, topic):
        known = self.topics[topic]
        reply = self.send(topic, "/undo")
        if not known.history:
            assert reply.code == "NOT_FOUND"
            return
        before, after = known.history.pop()
        if after == self.saved():
            assert reply.ok
            self.lines = before
            self.view(topic)
        elif not reply.ok:
            assert reply.code == "CONFLICT"
            assert self.send(topic, "/undo --skip").ok

    @rule(place=PLACES, count=st.integers(1, 2))
    def change_outside(self, place, count):
        start = place % len(self.lines)
        self.lines[start : start + 1] = self.fresh(count, "é")
        self.path.write_bytes(self.saved())

    @rule()
    def restart(self):
        self.runner.run(self.runtime.close())
        self.runtime = Runtime(self.folder / "root")


TestEditing = Editing.TestCase
TestEditing.settings = settings(
    max_examples=int(os.environ.get("STRING_MODEL_EXAMPLES", "50")), stateful_step_count=40
)

"""Long output keeps its failures and folds its noise. What was asked for stays exact."""

import random
import re

import pytest

from string_runtime.body import Body
from string_runtime.text.folding import Fold, fold

FAILURE = ["FAIL: test_total", "AssertionError: 41 != 42", "    at tests/cart.py:17"]
NOISE = {
    "passing tests": lambda n, word: f"tests/test_{word}.py::test_{n} PASSED [{n % 100:3}%]",
    "ticks": lambda n, word: f"    ✓ throws an error for {word}",
    "progress": lambda n, word: f"[{n}/9000] cc {word}.c",
    "activities": lambda n, word: f"{('Fetching', 'Unpacking')[n % 2]} {word} v1.{n}",
    "commands": lambda n, word: f"cc -O2 -Wall -c {word}.c",
    "a group of log lines": lambda n, word: (
        f"2024-05-01 10:{n // 60 % 60:02}:{n % 60:02} "
        + (f"INFO poll number {n}", "WARN queue is slow", f"ERROR retry {n} was refused")[n % 3]
    ),
}
DATA = {
    "names": lambda n, word: f"src/{word}/error_{n}.py",
    "a table": lambda n, word: f"host{n}   10.0.0.{n}   ok   {n}%",
    "csv": lambda n, word: f"2024-05-01 10:00:{n % 60:02},{word},{n},FAILED",
    "source": lambda n, word: f"    if x == {n}:\n        raise ValueError('{word}')",
    "numbers": lambda n, word: f"{n * 10**30}",
}


def lines_of(make, count):
    chance = random.Random(1)
    return [make(n, "".join(chance.choices("ghklmnoprstu", k=7))) for n in range(count)]


async def run(agent, lines, status=1):
    (agent.workspace / "log").write_text("\n".join(lines) + "\n", encoding="utf-8")
    (agent.workspace / "run").write_text(f"cat log; exit {status}", encoding="utf-8")
    return (await agent("/exec bash run")).content


@pytest.mark.parametrize("count", [120, 40_000])
@pytest.mark.parametrize("kind", NOISE)
async def test_a_failure_in_the_middle_of_noise_is_shown(agent, kind, count):
    lines = lines_of(NOISE[kind], count)
    lines[count // 2 : count // 2] = FAILURE
    shown = await run(agent, lines)
    assert "\n".join(FAILURE) in shown
    assert len(shown) < 2000


@pytest.mark.parametrize("status", [0, 1])
@pytest.mark.parametrize("kind", DATA)
async def test_data_that_fits_is_exact(agent, kind, status):
    lines = lines_of(DATA[kind], 110)
    assert "\n".join(lines) in await run(agent, lines, status)


async def test_short_output_and_a_log_that_was_asked_for_are_exact(agent):
    lines = lines_of(NOISE["passing tests"], 100)
    assert "\n".join(lines[:30]) in await run(agent, lines[:30])
    assert "like lines" in await run(agent, lines, 0)
    assert "\n".join(lines) in await agent.ok("/exec cat log")


@pytest.mark.parametrize("colour", ["", "\x1b[32m"])
async def test_the_gaps_open_as_the_lines_left_out(agent, colour):
    lines = lines_of(NOISE["ticks"], 200)
    lines[90:90] = FAILURE
    shown = await run(agent, [colour + line for line in lines])
    whole = []
    for line in shown.split("\n")[2:-1]:
        gap = re.fullmatch(r"… \d+ like lines: (\S+)", line)
        whole += (await agent.ok(f"/open {gap[1]}")).split("\n")[2:-1] if gap else [line]
    assert whole == lines


async def test_only_the_view_is_folded(agent):
    lines = lines_of(NOISE["passing tests"], 100)
    await run(agent, lines, 0)
    await agent.ok("/open @out > copy")
    assert (agent.workspace / "copy").read_bytes() == (agent.workspace / "log").read_bytes()


async def test_a_rare_failure_outlasts_many_of_one_kind(agent):
    lines = [f"FAILED tests/test_a.py::test_{n} - assert 0" for n in range(3000)]
    lines.insert(1500, "main.c:3:1: error: no such type")
    shown = await run(agent, lines)
    assert "main.c:3:1: error: no such type" in shown
    assert "lines with more failures: @out-1#L" in shown


def test_every_line_is_shown_or_in_a_gap():
    chance = random.Random(2)
    pool = [line for make in NOISE.values() for line in lines_of(make, 9)] + FAILURE + ["", "}"]
    for _ in range(30):
        lines, room = chance.choices(pool, k=chance.randint(200, 900)), chance.randint(400, 8000)
        folded = fold(Body.of("\n".join(lines) + "\n"), room, fits=False, failed=True)
        whole = []
        for part in folded.parts:
            whole += lines[part.first - 1 : part.last] if isinstance(part, Fold) else [part]
        assert whole == lines
        assert len(folded.text()) <= room


@pytest.mark.parametrize("redirection", ["", ">&2"])
async def test_an_action_is_folded_on_either_stream(agent, redirection):
    lines = lines_of(NOISE["ticks"], 600)
    lines[300:300] = FAILURE
    agent.write("log", "\n".join(lines))
    agent.write("app.md", f"```act.test\nCLI cat log {redirection}; exit 1\n```\n")
    await agent.ok("/open app.md")
    shown = (await agent("/act.test")).content
    assert "\n".join(FAILURE) in shown
    assert lines[150] in await agent.ok("/open " + re.search(r"like lines: (\S+)", shown)[1])


async def test_one_message_at_many_places_is_said_once(agent):
    message = "error TS2339: Property 'dirty' does not exist."
    places = [f"src/a.ts({n},7)" for n in range(60)]
    lines = [f"{place}: {message}" for place in places]
    lines.insert(30, "src/b.ts(1,1): error TS2304: Cannot find name 'x'.")
    shown = await run(agent, lines)
    assert shown.count(message) == 2
    assert lines[30] in shown
    assert all(place in shown for place in places)


async def test_a_report_keeps_each_name_message_and_place_and_marks_its_detail(agent):
    lines, facts = [], []
    for n in range(9):
        name, message, place = f"  {n + 1}) adds {n}", f"  Error: {n} != 50", f"  at a.js:{n}:3"
        source = [f"    {line} |   total = total + item.price * item.count;" for line in range(5)]
        lines += [name, "", message, *source, place, "  at run (node:internal/timers:483:21)", ""]
        facts += [name, message, place]
    shown = await run(agent, [*lines, "9 failing", "Done"])
    assert [line for line in shown.split("\n") if line in facts] == facts
    assert "item.price" not in shown
    address = re.search(r"… each such mark is detail left out: (\S+)", shown)[1]
    assert (await agent.ok(f"/open {address}")).count("item.price") == 45


async def test_what_a_test_said_before_its_verdict_is_kept(agent):
    lines, said = [], []
    for n in range(120):
        lines.append(f"=== RUN   TestRead/case_{n}")
        if n % 20 == 10:
            lines += ["    a_test.go:9: error: output:", f"        got  [{n}]", "        want [0]"]
            said.append("\n".join(lines[-4:]))
    shown = await run(agent, [*lines, "--- FAIL: TestRead (0.00s)", "FAIL"])
    assert all(each in shown for each in said)
    assert "case_15" not in shown


async def test_the_details_of_passing_tests_go_with_them(agent):
    lines = []
    for n in range(150):
        verdict = "not ok" if n == 70 else "ok"
        lines += [f"# Subtest: case {n}", f"{verdict} {n} - case {n}", "  ---"]
        lines += [f"  duration_ms: 0.{n}", *(["  error: 'no total'"] if n == 70 else []), "  ..."]
    shown = await run(agent, [*lines, "# pass 149", "# fail 1"])
    assert "not ok 70 - case 70\n  ---\n  duration_ms: 0.70\n  error: 'no total'" in shown
    assert len(shown) < 600

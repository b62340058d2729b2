"""The tokens that each contract keeps resident, and those of a whole task. No model runs.

python -m benchmarks.paper.residency [--catalogue catalog|other] [--result-tokens 200]

A scripted agent does each task under each contract. It never chooses wrongly, and it searches up to
three times: with the task's keywords, with its request, then with the operation's own words. In
String it also reads `--help`, unless `/find` showed a signature that leaves no parameter out.
"""

import argparse
import asyncio
import json
import re
import statistics
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks import peers
from benchmarks.find import shown_as, spelled
from benchmarks.measure import print_table, tokens, tokens_by_turn
from benchmarks.paper.catalogue import CATALOGUES, SIZES, Group, Task, groups
from benchmarks.paper.intervals import mean, ratio, share
from benchmarks.paper.plots import plot
from benchmarks.paper.rows import RESULTS, Row
from string_runtime.packages.summary import first_sentence
from string_runtime.reply import Reply
from string_runtime.tool import instructions, tool_definition

STRING = "String"
SEARCHES = {
    "FastMCP search": "default",
    "FastMCP search, input schemas only": "lean",
    "FastMCP search, Markdown": "markdown",
}
_ANSWER_TOKENS = 30
_VALUE = "example"

Step = tuple[str, str]
"""A tool call and its reply."""


@dataclass(frozen=True, slots=True)
class Trace:
    """One task under one contract: what is resident, the turns that lead to the call, the call."""

    resident: int
    steps: Sequence[Step]
    call: str
    found: bool = True
    envelope: int = 0

    def total(self, request: str, result: int) -> int:
        """Every turn reads all that came before it, and writes a call or the answer."""
        turns = [(tokens(call), tokens(reply)) for call, reply in self.steps]
        turns.append((tokens(self.call), result + self.envelope))
        return tokens_by_turn(self.resident + tokens(request), turns) + _ANSWER_TOKENS


@dataclass(slots=True)
class Recording:
    """String's real replies in one group of services, by command."""

    apps: dict[str, Path]
    tasks: list[Task]
    queries: dict[Task, list[str]] = field(default_factory=dict)
    replies: dict[str, str] = field(default_factory=dict)


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def listing(tools: Iterable[Row]) -> int:
    return sum(tokens(compact(each)) for each in tools)


def call(name: str, /, **arguments: object) -> str:
    return compact({"name": name, "arguments": arguments})


def tool(name: str, description: str, /, **types: str) -> Row:
    properties = {key: {"type": kind} for key, kind in types.items()}
    schema = {"type": "object", "properties": properties, "required": list(types)}
    return {"name": name, "description": description, "inputSchema": schema}


_GET = tool("get_schema", "Show a tool's parameters", name="string")
_LIST = tool("list_tools", "List a service's tools", service="string")
_CALL = tool("call_tool", "Call a tool", name="string", arguments="object")


def index(entries: Iterable[tuple[str, str | None]]) -> str:
    return "\n".join(f"{name} — {first_sentence(about or '', 80)}" for name, about in entries)


def until_found(attempts: Iterable[tuple[Step, bool]]) -> tuple[list[Step], bool]:
    steps = []
    for step, found in attempts:
        steps.append(step)
        if found:
            return steps, True
    return steps, False


async def record(group: Group) -> Recording:
    made = Recording(group.apps, group.tasks)
    for task in group.tasks:
        method, path = task.route.split(" ", 1)
        node = json.loads(group.apps[task.app].read_bytes())["paths"][path][method.lower()]
        own_words = first_sentence(node.get("summary") or node.get("description") or path, 100)
        made.queries[task] = [task.keywords, task.request, f"{task.app} {own_words}"]
        for command in (*(f"/find {q}" for q in made.queries[task]), f"{task.command} --help"):
            made.replies[command] = await group.reply(command)
    return made


def ask_fastmcp(recordings: Sequence[Recording]) -> Any:
    job = {
        "specs": {app: str(file) for each in recordings for app, file in each.apps.items()},
        "searches": [
            {"apps": list(each.apps), "queries": [q for its in each.queries.values() for q in its]}
            for each in recordings
        ],
    }
    command = [peers.python_peer("fastmcp") / "python", Path(__file__).with_name("fastmcp_side.py")]
    with tempfile.TemporaryDirectory() as home:
        env = peers.peer_environment(Path(home))
        return json.loads(subprocess.check_output(command, input=compact(job).encode(), env=env))


def shows_every_parameter(command: str, reply: str) -> bool:
    """Whether a reply of `/find` has the action's signature, with no `…` among its parameters."""
    signature = rf"^{re.escape(spelled(command))}\([^…\n]*?\)( -> |  # |$)"
    return re.search(signature, reply, re.MULTILINE) is not None


def string_trace(made: Recording, task: Task, arguments: Iterable[str]) -> Trace:
    def step(command: str) -> Step:
        return call("string", topic="main", cmd=command), made.replies.get(command, "")

    searches = (step(f"/find {query}") for query in made.queries[task])
    steps, found = until_found((each, bool(shown_as(task.command, each[1]))) for each in searches)
    run, _ = step(task.command + "".join(f" --{name} {_VALUE}" for name in arguments))
    if not shows_every_parameter(task.command, steps[-1][1]):
        steps.append(step(f"{task.command} --help"))
    envelope = tokens(Reply("main", "next: /help").text)
    resident = listing([tool_definition()]) + tokens(instructions(dict.fromkeys(made.apps, ())))
    return Trace(resident, steps, run, found, envelope)


def measure(made: Recording, tools: Mapping[str, Row], search: Row, result: int) -> list[Row]:
    """`tools` are FastMCP's, by app and route; `search` is its side of this group."""

    def listed(apps: Iterable[str]) -> str:
        return index((t["name"], t["description"]) for app in apps for t in tools[app].values())

    infos = {app: json.loads(file.read_bytes())["info"] for app, file in made.apps.items()}
    services = index((app, info.get("description") or info["title"]) for app, info in infos.items())
    schemas = listing(each for app in made.apps for each in tools[app].values())
    by_tool = listing([_GET, _CALL]) + tokens(listed(made.apps))
    by_service = listing([_LIST, _GET, _CALL]) + tokens(services)
    rows = []
    for task in made.tasks:
        if not (wanted := tools[task.app].get(task.route)):
            continue
        name = wanted["name"]
        arguments = dict.fromkeys(wanted["inputSchema"].get("required", ()), _VALUE)
        proxied = call("call_tool", name=name, arguments=arguments)
        get = call("get_schema", name=name), compact(wanted)
        browse = call("list_tools", service=task.app), listed([task.app])
        traces = {
            "All schemas": Trace(schemas, [], call(name, **arguments)),
            "A line for each tool": Trace(by_tool, [get], proxied),
            "A line for each service": Trace(by_service, [browse, get], proxied),
        }
        for contract, form in SEARCHES.items():
            replies = ((query, search["replies"][query]) for query in made.queries[task])
            steps, found = until_found(
                ((call("search_tools", query=query), reply[form]), name in reply["names"])
                for query, reply in replies
            )
            traces[contract] = Trace(listing(search["resident"]), steps, proxied, found)
        traces[STRING] = string_trace(made, task, arguments)
        costs = {
            contract: [
                each.resident,
                each.total(task.request, result),
                len(each.steps) + 2,
                each.found,
            ]
            for contract, each in traces.items()
        }
        rows.append({"task": task.number, "costs": costs})
    return rows


def report(rows: Mapping[int, Sequence[Row]], image: str | None) -> None:
    def column(size: int, contract: str, number: int) -> list[Any]:
        return [row["costs"][contract][number] for row in rows[size]]

    contracts = list(rows[SIZES[0]][0]["costs"])
    sizes = {f"{size} services": size for size in SIZES}
    resident, whole, turns = (
        {c: {label: mean(column(n, c, part)) for label, n in sizes.items()} for c in contracts}
        for part in range(3)
    )
    found = {c: {n: share(column(n, c, 3)) for n in SIZES} for c in contracts}
    medians = {c: {n: statistics.median(column(n, c, 1)) for n in SIZES} for c in contracts}
    ratios = {
        c: {n: ratio(column(n, STRING, 1), column(n, c, 1)) for n in SIZES} for c in contracts[:-1]
    }
    print(f"{len(rows[SIZES[0]])} tasks\n")
    for title, table, show in (
        ("Resident tokens", resident, "{0.value:,.0f}"),
        ("Tokens of a whole task", whole, "{:,.0f}"),
        ("Those of the median task", medians, "{:,.0f}"),
        ("String's share of", ratios, "{:.2f}"),
        ("Turns", turns, "{0.value:.2f}"),
        ("Found in three searches", found, "{0.value:.0%}"),
    ):
        cells = ((c, *map(show.format, its.values())) for c, its in table.items())
        print_table((title, *sizes), cells)
    if image:
        plot(image, {"Resident tokens": resident, "Tokens of a whole task": whole}, log=True)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--catalogue", choices=CATALOGUES, default="catalog")
    parser.add_argument("--result-tokens", type=int, default=200, help="the operation's reply")
    given = parser.parse_args()
    rows = {}
    for size in SIZES:
        recordings = [
            await record(each) async for each in groups(CATALOGUES[given.catalogue], size)
        ]
        theirs = ask_fastmcp(recordings)
        rows[size] = [
            row
            for made, search in zip(recordings, theirs["searches"], strict=True)
            for row in measure(made, theirs["tools"], search, given.result_tokens)
        ]
    RESULTS.mkdir(exist_ok=True)
    lines = (compact({"services": size, **row}) + "\n" for size in SIZES for row in rows[size])
    (RESULTS / f"residency-{given.catalogue}.jsonl").write_text("".join(lines), encoding="utf-8")
    report(rows, "residency" if given.catalogue == "catalog" else None)


if __name__ == "__main__":
    asyncio.run(main())

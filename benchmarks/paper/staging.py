"""Staging: whether a model picks the right action less often when it is shown parameters early.

python -m benchmarks.paper.staging start RUN --condition tiers|early|names|signatures [--part 1/2]
python -m benchmarks.paper.staging drive RUN --endpoint URL --model NAME
python -m benchmarks.paper.staging score RUN…

Instead of `drive`, give `RUN/prompt.md` to an agent. Each run needs a fresh one.
"""

import argparse
import asyncio
import re
import shlex
import statistics
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.find import spelled
from benchmarks.measure import print_table, tokens
from benchmarks.paper import conditions, rounds
from benchmarks.paper.catalogue import CATALOGUES, Task, whole_catalogue
from benchmarks.paper.conditions import BASELINES, CONDITIONS
from benchmarks.paper.intervals import points_gained, share
from benchmarks.paper.rounds import Run, Walk
from benchmarks.tasks.endpoint import model_client
from benchmarks.tasks.runs import write_script

_MOST_ROUNDS = 100
_OUTCOMES = ("Right action", "Right at first", "Wrong action", "Wrong app", "Gave up")

_BRIEF = f"""\
Each task is a user's request. Choose the one action that serves it; nothing is run. Tasks come on \
sheets, many at a time. Answer a sheet with one line for each of its tasks: the task's number and \
the name that you choose, such as `12 NAME`, or `12 {rounds.GIVE_UP}` to give that task up. Then \
the next sheet comes. Ignore the `next:` hints in what you are shown."""

_TERMINAL = """\
Your own terminal serves only to run the command below, exactly in this form, one call at a time: \
no pipes, redirections, loops or other programs around it. Read no other file, in {folder} or \
elsewhere, and make each choice yourself from what the command prints.

```sh
{folder}/choose <<'EOF'
LINES
EOF
```

Send no lines the first time, to get the first sheet. Go on until it prints "{finished}"
"""

Outcomes = Mapping[int, Mapping[str, float]]
"""For each task's number, the share of its runs that had each outcome, and its mean `Tokens`."""


async def start(folder: Path, condition: str, catalogue: Path, part: int, parts: int) -> None:
    if folder.exists():
        raise SystemExit(f"{folder} exists. Each run needs a new folder.")
    async with whole_catalogue(catalogue) as group:
        material = await conditions.record(condition, group, catalogue)
    walks = {
        str(task.number): Walk(task.request, [material.starts[task.number]])
        for task in group.tasks[part - 1 :: parts]
    }
    folder = folder.resolve()
    folder.mkdir(parents=True)
    Run(condition, material.views, walks).save(folder)
    write_script(folder / "choose", [sys.executable, "-I", "-S", rounds.__file__, str(folder)])

    brief = f"{_BRIEF}\n\n{material.rule}\n"
    terminal = _TERMINAL.format(folder=shlex.quote(str(folder)), finished=rounds.FINISHED)
    (folder / "brief.md").write_text(brief, encoding="utf-8")
    (folder / "prompt.md").write_text(f"{brief}\n{terminal}", encoding="utf-8")


def drive(folder: Path, endpoint: str, model: str) -> None:
    """One conversation, in which the sheets are the user's turns."""
    client = model_client(endpoint)
    sheet = rounds.exchange(folder, "")
    messages = [{"role": "system", "content": (folder / "brief.md").read_text(encoding="utf-8")}]
    for _ in range(_MOST_ROUNDS):
        if sheet.endswith(rounds.FINISHED):
            return
        messages.append({"role": "user", "content": sheet})
        reply = client.send("POST", "/chat/completions", {"model": model, "messages": messages})
        lines = reply["choices"][0]["message"].get("content") or ""
        messages.append({"role": "assistant", "content": lines})
        sheet = rounds.exchange(folder, lines)


def judge(run: Run, walk: Walk, task: Task) -> dict[str, float]:
    """An unfinished task was given up. `Tokens` are those of the views that it came to."""
    right = spelled(task.command)
    gave_up = walk.answer in (None, rounds.GIVE_UP)
    chosen = spelled(walk.answer or "")
    in_app = chosen.partition(".")[0] == right.partition(".")[0]
    views = [run.views[name] for name in walk.path]
    return {
        "Right action": chosen == right,
        "Right at first": spelled(walk.first_action or "") == right,
        "Wrong action": in_app and chosen != right,
        "Wrong app": not in_app and not gave_up,
        "Gave up": gave_up,
        "Offered": any(spelled(action) == right for view in views for action in view.actions),
        "Tokens": sum(tokens(view.text) for view in views),
    }


def outcomes_of(runs: Sequence[Run], tasks: Sequence[Task]) -> Outcomes:
    by_number = {task.number: task for task in tasks}
    tries = defaultdict(list)
    for run in runs:
        for number, walk in run.walks.items():
            task = by_number.get(int(number))
            if not task or task.request != walk.request:
                raise SystemExit("A run has tasks of another catalogue. Give it with --catalogue.")
            tries[task.number].append(judge(run, walk, task))
    return {
        number: {name: statistics.fmean(each[name] for each in its) for name in its[0]}
        for number, its in sorted(tries.items())
    }


def report(runs: Sequence[Run], tasks: Sequence[Task]) -> None:
    for run in runs:
        unfinished = sum(not walk.answer for walk in run.walks.values())
        if unfinished:
            print(f"A run of {run.condition} left {unfinished} tasks, which count as given up.\n")
    found = {
        condition: outcomes_of([run for run in runs if run.condition == condition], tasks)
        for condition in CONDITIONS
    }
    rows = []
    for condition, outcomes in found.items():
        if not outcomes:
            continue
        shares = [
            f"{share([each[name] for each in outcomes.values()]):.0%}"
            for name in (*_OUTCOMES, "Offered")
        ]
        read = statistics.fmean(each["Tokens"] for each in outcomes.values())
        rows.append([CONDITIONS[condition], len(outcomes), *shares, f"{read:,.0f}"])
    print_table(["Condition", "Tasks", *_OUTCOMES, "Right one offered", "Tokens shown"], rows)

    rows = []
    for condition, baseline in BASELINES.items():
        both = sorted(found[condition].keys() & found[baseline].keys())
        if not both:
            continue
        row = [f"{condition} less {baseline}", len(both)]
        for name in _OUTCOMES:
            sides = ([found[side][task][name] for task in both] for side in (condition, baseline))
            row.append(f"{points_gained(*sides):+.1f}")
        rows.append(row)
    print_table(["Points", "Tasks", *_OUTCOMES], rows)


async def score(folders: Sequence[Path], catalogue: Path) -> None:
    runs = [Run.load(folder) for folder in folders]
    async with whole_catalogue(catalogue) as group:
        report(runs, group.tasks)


def part_of(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError("write it as 1/2 or 2/2")
    return int(match[1]), int(match[2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    starting = commands.add_parser("start", help="make RUN/prompt.md for an agent")
    starting.add_argument("run", type=Path, help="a new folder")
    starting.add_argument("--condition", choices=CONDITIONS, required=True)
    starting.add_argument("--part", type=part_of, default=(1, 1), help="1/2 is every second task")
    driving = commands.add_parser("drive", help="have an endpoint's model do a started run")
    driving.add_argument("run", type=Path)
    driving.add_argument("--endpoint", required=True, help="an OpenAI-compatible URL, up to /v1")
    driving.add_argument("--model", required=True)
    scoring = commands.add_parser("score", help="print the outcomes and their differences")
    scoring.add_argument("runs", type=Path, nargs="+")
    for command in (starting, scoring):
        command.add_argument("--catalogue", choices=CATALOGUES, default="catalog")

    given = parser.parse_args()
    match given.command:
        case "start":
            asyncio.run(start(given.run, given.condition, CATALOGUES[given.catalogue], *given.part))
            print(given.run.resolve() / "prompt.md")
        case "drive":
            drive(given.run, given.endpoint, given.model)
        case "score":
            asyncio.run(score(given.runs, CATALOGUES[given.catalogue]))


if __name__ == "__main__":
    main()

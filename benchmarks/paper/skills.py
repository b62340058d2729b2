"""Skills against apps: success, and tokens among completed tasks, in runs of `benchmarks.tasks`.

python -m benchmarks.paper.skills RUN…

Give it runs of the arms `skills` and `string`, and of `shell` for a baseline with no skills. Only
tasks that have a skill count. A task's runs in one arm are averaged, and intervals are over tasks.
"""

import argparse
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import print_table, tokens, tokens_by_turn
from benchmarks.paper.intervals import mean, points_gained, ratio, share
from benchmarks.tasks import scoring, skills
from benchmarks.tasks.sets import TASKS
from benchmarks.tasks.world import World

_APPS = "string"
_BASELINES = ("skills", "shell")
_COSTS = {"calls": "Calls", "once": "Tokens, once", "by_turn": "Tokens, by turn"}


@dataclass(frozen=True, slots=True)
class Episode:
    """One task in one run.

    once:    The calls and replies, and an equal share of what is resident.
    by_turn: Each turn pays for what is resident, the request and the task's earlier calls.
    """

    arm: str
    task_set: str
    task: str
    right: bool
    calls: int
    once: float
    by_turn: int


ByTask = Mapping[str, Sequence[Episode]]


def episodes(run: scoring.Score) -> Iterator[Episode]:
    world = run.world
    outcomes = [outcome for outcome in run.outcomes if outcome.task.kind in skills.KINDS]
    for outcome in outcomes:
        calls = [(tokens(scoring.written(call)), tokens(call["reply"])) for call in outcome.calls]
        yield Episode(
            world.arm,
            world.task_set,
            outcome.task.id,
            right=not outcome.faults,
            calls=len(calls),
            once=sum(map(sum, calls)) + run.fixed_tokens / len(outcomes),
            by_turn=tokens_by_turn(run.fixed_tokens + tokens(outcome.task.ask), calls),
        )


def by_task(found: Iterable[Episode], arm: str) -> ByTask:
    tasks = defaultdict(list)
    for episode in found:
        if episode.arm == arm:
            tasks[episode.task].append(episode)
    return dict(tasks)


def averages(tasks: ByTask, ids: Iterable[str], field: str) -> list[float]:
    return [statistics.fmean(getattr(each, field) for each in tasks[task]) for task in ids]


def print_arms(found: Sequence[Episode]) -> None:
    rows = []
    for arm in (_APPS, *_BASELINES):
        tried = by_task(found, arm)
        if not tried:
            continue
        completed = by_task((each for each in found if each.right), arm)
        row = [arm, len(tried), sum(map(len, tried.values()))]
        row.append(f"{share(averages(tried, tried, 'right')):.0%}")
        if completed:
            calls, once, by_turn = (mean(averages(completed, completed, cost)) for cost in _COSTS)
            row += [f"{calls:.1f}", f"{once:,.0f}", f"{by_turn:,.0f}"]
        rows.append(row)
    print_table(["Arm", "Tasks", "Episodes", "Success", *_COSTS.values()], rows)


def comparison(found: Sequence[Episode], baseline: str) -> list[object]:
    """Success is paired on the tasks that both arms tried, and costs on those both completed."""
    ours, theirs = by_task(found, _APPS), by_task(found, baseline)
    both = sorted(ours.keys() & theirs.keys())
    if not both:
        return []
    gain = points_gained(averages(ours, both, "right"), averages(theirs, both, "right"))

    completed = [each for each in found if each.right]
    ours, theirs = by_task(completed, _APPS), by_task(completed, baseline)
    both = sorted(ours.keys() & theirs.keys())
    row = [f"{gain:+.0f}", len(both)]
    if both:
        for cost in _COSTS:
            row.append(f"{ratio(averages(ours, both, cost), averages(theirs, both, cost)):.2f}")
        costs = (averages(arm, both, "by_turn") for arm in (ours, theirs))
        row.append(f"{ratio(*costs, statistics.median):.2f}")
    return row


def report(found: Sequence[Episode]) -> None:
    print("Costs are means of completed tasks.\n")
    print_arms(found)
    parts = {"all": found, "kept aside": [each for each in found if each.task_set == "aside"]}
    rows = []
    for baseline in _BASELINES:
        for name, part in parts.items():
            row = comparison(part, baseline)
            if row:
                rows.append([baseline, name, *row])
    header = ["String against", "Tasks", "Points gained", "Both completed"]
    print_table([*header, *(f"{cost} ÷" for cost in _COSTS.values()), "Medians, by turn ÷"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    runs = [scoring.score(World.load(run), TASKS) for run in parser.parse_args().runs]
    report([episode for run in runs for episode in episodes(run)])


if __name__ == "__main__":
    main()

"""What a run's log shows: which tasks were right, and what each cost."""

import statistics
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from benchmarks.measure import print_table, tokens
from benchmarks.tasks import policy
from benchmarks.tasks.arms import offer_text
from benchmarks.tasks.recorder import read_log, read_offers
from benchmarks.tasks.task import Kind, Task, faults, with_changes
from benchmarks.tasks.world import World

_COLUMNS = ("Right", "Calls", "Written", "Read", "Tokens")
_MOST_FAULTS_SHOWN = 3


@dataclass(frozen=True, slots=True)
class Outcome:
    task: Task
    faults: list[str]
    calls: list[dict[str, Any]]


@dataclass(frozen=True, slots=True)
class Score:
    world: World
    fixed_tokens: int
    outcomes: list[Outcome]

    def figures(self, kind: str) -> list[int]:
        """`_COLUMNS` for one kind, or for `all`, which alone bears the fixed cost."""
        if kind == "all":
            return _figures(self.outcomes, self.fixed_tokens)
        return _figures([outcome for outcome in self.outcomes if outcome.task.kind == kind])

    def kinds(self) -> list[str]:
        present = {outcome.task.kind for outcome in self.outcomes}
        return [*(kind for kind in get_args(Kind) if kind in present), "all"]


def written(call: Mapping[str, Any]) -> str:
    """The arguments' values. How a host spells a call around them differs by model."""
    return "\n".join(map(str, call["arguments"].values()))


def score(world: World, tasks: Mapping[str, Task]) -> Score:
    outcomes = {}
    calls = []
    state = {}
    for entry in read_log(world):
        if entry["type"] == "state":
            state = entry["state"]
        elif entry["type"] == "call":
            calls.append(entry)
        elif entry["type"] == "answer":
            task = tasks[entry["task"]]
            found = faults(task.truth(state), entry["text"], entry["changes"])
            outcomes[task.id] = Outcome(task, found, calls)
            state = with_changes(state, entry["changes"])
            calls = []
    # Calls after the last answer still count: for the next task, or else for the last.
    for task_id in world.task_ids:
        if task_id not in outcomes:
            outcomes[task_id] = Outcome(tasks[task_id], ["no answer"], calls)
            calls = []
    outcomes[world.task_ids[-1]].calls.extend(calls)
    fixed = sum(tokens(offer_text(offer)) for offer in read_offers(world))
    return Score(world, fixed, [outcomes[task_id] for task_id in world.task_ids])


def _figures(outcomes: Sequence[Outcome], fixed_tokens: int = 0) -> list[int]:
    calls = [call for outcome in outcomes for call in outcome.calls]
    right = sum(not outcome.faults for outcome in outcomes)
    wrote = sum(tokens(written(call)) for call in calls)
    read = sum(tokens(call["reply"]) for call in calls)
    return [right, len(calls), wrote, read, wrote + read + fixed_tokens]


def print_run(result: Score) -> None:
    world = result.world
    print(f"## {world.folder.name}: {world.arm}, {len(result.outcomes)} {world.task_set} tasks\n")
    rows = []
    for outcome in result.outcomes:
        used = Counter(call["tool"] for call in outcome.calls)
        tools = ", ".join(f"{tool} {count}" for tool, count in used.items())
        reasons = "; ".join(outcome.faults[:_MOST_FAULTS_SHOWN])
        rows.append([outcome.task.id, outcome.task.kind, *_figures([outcome]), tools, reasons])
    rows.append(["(fixed)", "", "", "", "", "", result.fixed_tokens, "", ""])
    rows += [["(sum)", kind, *result.figures(kind), "", ""] for kind in result.kinds()]
    print_table(["Task", "Kind", *_COLUMNS, "Tools", "Faults"], rows)
    if policy.is_on(world):
        print_table(["Task", "Changes", "Questions"], policy.questions_by_task(read_log(world)))


def print_arms(results: Sequence[Score]) -> None:
    """Each arm's means. Only runs of the same tasks are compared."""
    for ids, alike in _grouped(results, lambda result: tuple(result.world.task_ids)).items():
        by_arm = _grouped(alike, lambda result: result.world.arm)
        rows = []
        for kind in alike[0].kinds():
            means = {arm: _means(runs, kind) for arm, runs in by_arm.items()}
            shell = means.get("shell", {})
            for arm, mean in means.items():
                ratios = [_ratio(mean[name], shell.get(name)) for name in ("Calls", "Tokens")]
                rows.append([kind, arm, len(by_arm[arm]), *mean.values(), *ratios])
        print(f"## Means over {len(ids)} {alike[0].world.task_set} tasks\n")
        print_table(["Kind", "Arm", "Runs", *_COLUMNS, "Calls ÷ shell", "Tokens ÷ shell"], rows)


def _grouped(results: Sequence[Score], key: Callable[[Score], Any]) -> dict[Any, list[Score]]:
    groups = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return groups


def _means(runs: Sequence[Score], kind: str) -> dict[str, float]:
    columns = zip(*(run.figures(kind) for run in runs), strict=True)
    return dict(zip(_COLUMNS, map(statistics.fmean, columns), strict=True))


def _ratio(value: float, baseline: float | None) -> float | str:
    if not baseline:
        return ""
    return value / baseline


def print_transcript(world: World) -> None:
    for entry in read_log(world):
        if entry["type"] == "offer":
            print(f"=== told ({tokens(offer_text(entry))} tokens)\n{offer_text(entry)}\n")
        elif entry["type"] == "call":
            print(f">>> {entry['tool']} ({tokens(written(entry))} tokens)\n{written(entry)}")
            print(f"<<< ({tokens(entry['reply'])} tokens)\n{entry['reply']}\n")
        elif entry["type"] == "answer":
            print(f"=== {entry['task']} ({len(entry['changes'])} changes): {entry['text']}\n")

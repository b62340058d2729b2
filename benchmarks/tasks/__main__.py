"""Real tasks with checked outcomes, done through String, a shell, or both."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.tasks import endpoint, places, policy, runs, scoring
from benchmarks.tasks.arms import ARMS
from benchmarks.tasks.sets import IN_STRING, SETS, TASKS
from benchmarks.tasks.task import differences, faults
from benchmarks.tasks.world import World


def prove(task_set: str) -> bool:
    """Whether each check fails with nothing done, and passes after the reference solution."""
    proven = []
    with tempfile.TemporaryDirectory() as folder:
        world = runs.start(Path(folder) / "run", "shell", task_set)
        try:
            for task in SETS[task_set]:
                before = places.whole_state(world)
                truth = task.truth(before)
                answer = task.solve(world) or "done"
                found = faults(truth, answer, differences(before, places.whole_state(world)))
                if not faults(truth, "done", {}):
                    found.append("it passes with nothing done")
                size = f"{len(truth.facts)} facts, {len(truth.changes)} changes"
                print(f"{task.id} ({size}): {'; '.join(found) or 'proven'}")
                proven.append(not found)
        finally:
            runs.stop(world)
    return all(proven)


def count_questions(task_set: str) -> None:
    """Does each task by its solution in String, under the manual's policy."""
    with tempfile.TemporaryDirectory() as folder:
        world = runs.start(Path(folder) / "run", "string", task_set, ruled=True)
        try:
            for task in SETS[task_set]:
                policy.solve(world, task.id, IN_STRING[task.id])
        finally:
            runs.stop(world)
        scoring.print_run(scoring.score(world, TASKS))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tasks", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    start = commands.add_parser("start", help="make a world, and RUN/prompt.md for an agent")
    start.add_argument("run", type=Path, help="a new folder")
    start.add_argument("--arm", choices=ARMS, required=True)
    start.add_argument("--set", choices=SETS, required=True)
    start.add_argument("--only", nargs="+", default=[], metavar="ID", help="by spaces or commas")
    start.add_argument("--policy", action="store_true", help="under the manual's policy")

    drive = commands.add_parser("drive", help="have an endpoint's model do a started run")
    drive.add_argument("run", type=Path)
    drive.add_argument("--endpoint", required=True, help="an OpenAI-compatible URL, up to /v1")
    drive.add_argument("--model", required=True)

    for name, summary in (
        ("score", "print the outcomes and costs"),
        ("show", "print the transcripts"),
        ("stop", "end the runs' processes"),
    ):
        commands.add_parser(name, help=summary).add_argument("runs", type=Path, nargs="+")
    commands.add_parser("prove", help="test each check with its reference solution")
    commands.add_parser("questions", help="count the questions that the manual's policy asks")
    return parser.parse_args()


def main() -> None:
    given = parse_arguments()
    match given.command:
        case "start":
            only = [task_id for word in given.only for task_id in word.split(",")]
            world = runs.start(given.run, given.arm, given.set, only, ruled=given.policy)
            print(world.folder / "prompt.md")
        case "drive":
            world = World.load(given.run)
            tasks = [TASKS[task_id] for task_id in world.task_ids]
            endpoint.drive(world, tasks, given.endpoint, given.model)
        case "score":
            results = [scoring.score(World.load(run), TASKS) for run in given.runs]
            for result in results:
                scoring.print_run(result)
            scoring.print_arms(results)
        case "show":
            for run in given.runs:
                scoring.print_transcript(World.load(run))
        case "stop":
            for run in given.runs:
                runs.stop(World.load(run))
        case "questions":
            for task_set in SETS:
                count_questions(task_set)
        case "prove":
            unproven = [task_set for task_set in SETS if not prove(task_set)]
            if unproven:
                raise SystemExit(f"Some checks are not proven, in: {', '.join(unproven)}.")


if __name__ == "__main__":
    main()

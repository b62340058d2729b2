"""Success and generated tokens before and after fine-tuning, in apps that were not trained on.

python -m benchmarks.paper.training tune [--base 360M] [--trajectories 124] [flags of finetune.py]
python -m benchmarks.paper.training before|example|after [--endpoint URL] [--native]
python -m benchmarks.paper.training report

`example` is the model before training, shown one of the trajectories in its prompt.
"""

import argparse
import json
import random
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks import peers
from benchmarks.measure import print_table
from benchmarks.paper import serve, trajectories
from benchmarks.paper.call_text import END, Message, arguments_in, flattened
from benchmarks.paper.intervals import mean, ratio, share
from benchmarks.paper.model import Model, TooLong
from benchmarks.paper.plots import plot
from benchmarks.paper.rows import RESULTS, Results, Row
from benchmarks.paper.tasks import PDF_TASKS, Task, read_tasks, scratch
from string_runtime import String

STAGES = {"before": "before", "example": "before, with an example", "after": "after"}
WORK = peers.HOME / "training"
_TUNER = ("torch==2.13.0", "trl", "peft")
_TOOLS = [String.tool("openai")]


def tuner() -> Path:
    """A Python that has TRL and PEFT."""
    folder = peers.HOME / "finetune"
    python = folder / "bin/python"
    install = [str(python), "-m", "pip", "install", "-q", "--no-compile", *_TUNER]
    peers.install_once(folder, [[sys.executable, "-m", "venv", str(folder)], install])
    return python


def tune(base: str, count: int, flags: list[str]) -> None:
    export, requests, out = WORK / "chats.jsonl", WORK / "requests.jsonl", WORK / "tuned"
    trajectories.record(count, export, requests)
    model = serve.weights(base) if base in ("135M", "360M", "1.7B") else base
    command = [tuner(), Path(__file__).with_name("finetune.py"), export, "--requests", requests]
    subprocess.run([*command, "--model", model, "--out", out, *flags], check=True)
    print(f"Serve it with: python -m benchmarks.paper.serve {out}")


def example() -> list[Message]:
    export, requests = WORK / "example.jsonl", WORK / "example-request.jsonl"
    trajectories.record(1, export, requests)
    asked = json.loads(requests.read_bytes())
    return [
        {"role": "user", "content": asked["request"]},
        *json.loads(export.read_bytes())["messages"],
        {"role": "assistant", "content": asked["answer"]},
    ]


def episode(model: Model, shown: list[Message], task: Task, native: bool, turns: int) -> Row:
    with scratch(task, ["pdf", *trajectories.write_apps("test", WORK / "apps")]) as place:
        messages = [*shown, {"role": "user", "content": task.ask}]
        written, said = 0, []
        for _ in range(turns):
            try:
                if native:
                    answer = model.chat(messages, tools=_TOOLS)
                else:
                    answer = model.chat(flattened(messages, _TOOLS), stop=[END])
            except TooLong:
                break
            written += answer.written
            calls = answer.message.get("tool_calls", [])
            if not native and (arguments := arguments_in(answer.text)) is not None:
                calls = [{"id": "call", "function": {"arguments": arguments}}]
            said += [call["function"]["arguments"] for call in calls] or [answer.text]
            if not calls:
                break
            messages.append({"role": "assistant", "content": "", "tool_calls": calls})
            for call in calls:
                reply = place.string.call(call["function"]["arguments"])
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": reply.text})
        return {"passed": place.passed(), "written": written, "said": said}


def held_out() -> list[Task]:
    chance = random.Random(1)
    made_up = [toy.task(WORK, chance) for toy in trajectories.toys("test")]
    return [*made_up, *read_tasks(PDF_TASKS)]


def report(results: Results, image: bool) -> None:
    """Of the latest row for each stage and task. A stage that is not finished is left out."""
    tasks = held_out()
    found = {
        stage: [results.where(stage=stage, task=t.name)[-1:] for t in tasks] for stage in STAGES
    }
    rows = {STAGES[stage]: [row for (row,) in each] for stage, each in found.items() if all(each)}
    passed = {name: [row["passed"] for row in each] for name, each in rows.items()}
    written = {name: [row["written"] for row in each] for name, each in rows.items()}
    groups = {
        "all": range(len(tasks)),
        "made-up apps": [index for index, task in enumerate(tasks) if task.app != "pdf"],
        "pdf": [index for index, task in enumerate(tasks) if task.app == "pdf"],
    }
    by_group = {n: {g: [passed[n][i] for i in of] for g, of in groups.items()} for n in rows}
    print_table(
        ["Model", *(f"Solved, {group}" for group in groups), "Success", "Generated tokens a task"],
        (
            [
                name,
                *(f"{sum(each)}/{len(each)}" for each in by_group[name].values()),
                f"{share(passed[name]):.0%}",
                f"{mean(written[name]):.0f}",
            ]
            for name in rows
        ),
    )
    for name in (name for name in rows if name != "after" and "after" in rows):
        gain = mean([a - b for a, b in zip(passed["after"], passed[name], strict=True)])
        cost = ratio(written["after"], written[name])
        print(f"After against {name}: success {gain:+.0%}, tokens {cost:.2f} times")
    if image and rows:
        success = {n: {g: share(each) for g, each in by_group[n].items()} for n in rows}
        plot("training-success", {"Held-out tasks solved": success}, ".0%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["tune", *STAGES, "report"])
    Model.add_flags(parser)
    parser.add_argument("--base", default="360M", help="a size of SmolLM2, a hub name or a folder")
    parser.add_argument("--trajectories", type=int, default=124)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--native", action="store_true", help="use the endpoint's tool calling")
    parser.add_argument("--results", type=Path)
    given, others = parser.parse_known_args()
    WORK.mkdir(parents=True, exist_ok=True)
    if given.step == "tune":
        return tune(given.base, given.trajectories, others)
    parser.parse_args()
    results = Results(given.results or RESULTS / "training.jsonl")
    if given.step in STAGES:
        model = Model.at(given.endpoint, given.model)
        shown = example() if given.step == "example" else []
        limits = {"native": given.native, "turns": given.turns}
        for task in held_out():
            trial = partial(episode, model, shown, task, **limits)
            results.once(trial, stage=given.step, model=model.name, task=task.name, **limits)
    return report(results, image=not given.results)


if __name__ == "__main__":
    main()

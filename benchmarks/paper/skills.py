"""Success and tokens with no skill, with a skill, and with its String app.

python -m benchmarks.paper.skills [FOLDER] [--endpoint URL] [--turns 3] [--example] [--solutions]

FOLDER is a folder of tasks (see `tasks.py`) that also holds `skill/SKILL.md`. Its `app` is a
bundled app or a path in it; without one, the skill itself is installed as the app.
"""

import argparse
import re
import shutil
from functools import partial
from pathlib import Path

from benchmarks.measure import print_table
from benchmarks.paper.study import (
    RESULTS,
    Estimate,
    Model,
    Results,
    Row,
    TooLong,
    mean,
    plot,
    ratio,
    share,
)
from benchmarks.paper.tasks import PDF_TASKS, Scratch, Task, read_tasks, scratch

CONDITIONS = NONE, SKILL, APP = "no skill", "skill", "String app"
_RULES = (
    "You do tasks on the files in the current folder. {about} There is no network, so install "
    "nothing. Reply with exactly one fenced code block, {kinds}. It is run, and you see its "
    "output. When the task is done, reply only: Done."
)
_BLOCK = re.compile(r"```(\w*)[^\n]*\n(.*?)(?:```|\Z)", re.DOTALL)
_LONGEST_OUTPUT = 600


def app_source(task: Task) -> str:
    inside = task.folder / (task.app or "skill")
    return str(inside) if inside.exists() else task.app


def briefing(place: Scratch, condition: str) -> str:
    """The skill and the app's page are both shown at the start: neither has to be found."""
    rules = partial(_RULES.format, about=place.task.about)
    if condition == APP:
        page = place.string.execute("main", f"/open {place.apps[0]}").text
        kinds = "marked string, that holds one of the app's /commands (or else bash or python)"
        return f"{rules(kinds=kinds)}\n\nUse this app:\n\n{page}"
    plain = rules(kinds="marked bash or python")
    if condition == NONE:
        return plain
    skill = shutil.copytree(place.task.folder / "skill", place.workspace / "skill")
    guide = (skill / "SKILL.md").read_text(encoding="utf-8-sig")
    return f"{plain}\n\nUse this skill, from the folder skill:\n\n{guide}"


def carry_out(place: Scratch, condition: str, text: str) -> str | None:
    """What the command in a model's turn gives; None if it holds none."""
    block = _BLOCK.search(text)
    language, code = block.groups() if block else ("", text)
    if condition == APP and re.match(r"\s*/[\w.:-]+(\s|$)", code):
        return place.string.execute("main", code.strip()).text
    if not block:
        return None
    status, output = place.run(code, "python" if language.startswith("py") else "bash")
    return f"Exit status {status}.\n{output[-_LONGEST_OUTPUT:]}".strip()


def solution(task: Task, condition: str) -> str:
    language, code = ("string", task.by_app) if condition == APP else ("bash", task.by_shell)
    return code and f"```{language}\n{code}\n```"


def worked_example(task: Task, condition: str) -> list[Row]:
    """The turns of a known solution. The check must fail before it, and pass after it."""
    with scratch(task, [app_source(task)] * (condition == APP)) as place:
        briefing(place, condition)
        if place.passed():
            raise SystemExit(f"{task.name} passes with nothing done.")
        output = carry_out(place, condition, solution(task, condition))
        if not place.passed():
            raise SystemExit(f"{task.name} has no solution that passes ({condition}):\n{output}")
    texts = (task.ask, solution(task, condition), output, "Done.")
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def episode(
    model: Model, task: Task, condition: str, shown: list[Row], turns: int, max_tokens: int
) -> Row:
    with scratch(task, [app_source(task)] * (condition == APP)) as place:
        messages = [
            {"role": "system", "content": briefing(place, condition)},
            *shown,
            {"role": "user", "content": task.ask},
        ]
        read = written = 0
        for _ in range(turns):
            try:
                answer = model.chat(messages, max_tokens, stop=["```\n\n"])
            except TooLong:
                break
            read, written = read + answer.read, written + answer.written
            text = answer.text + "```" * (answer.text.count("```") % 2)
            messages.append({"role": "assistant", "content": text})
            if (output := carry_out(place, condition, text)) is None:
                break
            messages.append({"role": "user", "content": output})
        said = [message["content"] for message in messages[len(shown) + 2 :: 2]]
        return {"passed": place.passed(), "read": read, "written": written, "said": said}


def try_solutions(tasks: list[Task]) -> None:
    for task in tasks:
        for condition in filter(partial(solution, task), (NONE, APP)):
            worked_example(task, condition)
            print(f"{task.name}, {condition}: solved")


def report(rows: dict[str, list[Row]], image: str | None) -> None:
    passed = {name: [row["passed"] for row in each] for name, each in rows.items()}
    spent = {name: [row["read"] + row["written"] for row in each] for name, each in rows.items()}
    written = {name: mean([row["written"] for row in each]) for name, each in rows.items()}
    print_table(
        ["Condition", "Solved", "Success", "Tokens a task", "Of them generated"],
        (
            [
                name,
                f"{sum(passed[name])}/{len(passed[name])}",
                f"{share(passed[name]):.0%}",
                f"{mean(spent[name]):,.0f}",
                f"{written[name]:,.0f}",
            ]
            for name in rows
        ),
    )
    pairs = list(zip(passed[APP], passed[SKILL], strict=True))
    print(f"App less skill, success: {mean([app - skill for app, skill in pairs]):+.0%}")
    print(f"App over skill, tokens: {ratio(spent[APP], spent[SKILL]):.2f}")
    if both := [index for index, pair in enumerate(pairs) if all(pair)]:
        shared = ratio(*([spent[name][index] for index in both] for name in (APP, SKILL)))
        print(f"The same, in the {len(both)} tasks that both solved: {shared:.2f}")
    if image:
        tokens = {name: {"all": mean(spent[name]), "generated": written[name]} for name in rows}
        success = {n: {"": Estimate(*(100 * x for x in share(passed[n])))} for n in rows}
        plot(image, {"Tasks solved, %": success, "Tokens a task, over all its turns": tokens})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=PDF_TASKS)
    Model.add_flags(parser)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--max-tokens", type=int, default=256, help="of one turn")
    parser.add_argument("--results", type=Path, help="by default, results.jsonl in FOLDER")
    parser.add_argument("--example", action="store_true", help="show the first task solved")
    parser.add_argument("--solutions", action="store_true", help="check the tasks, with no model")
    given = parser.parse_args()
    tasks = read_tasks(given.folder)
    if not (given.folder / "skill/SKILL.md").is_file():
        parser.error(f"{given.folder} has no skill/SKILL.md")
    if given.solutions:
        return try_solutions(tasks)
    ours = given.folder == PDF_TASKS and not given.results
    theirs = given.results or given.folder / "results.jsonl"
    results = Results(RESULTS / "skills.jsonl" if ours else theirs)
    model = Model.at(given.endpoint, given.model)
    limits = {"turns": given.turns, "max_tokens": given.max_tokens}
    rows: dict[str, list[Row]] = {condition: [] for condition in CONDITIONS}
    for condition in CONDITIONS:
        shown = worked_example(tasks[0], condition) if given.example else []
        for task in tasks[bool(shown) :]:
            trial = partial(episode, model, task, condition, shown, **limits)
            key = {"model": model.name, "condition": condition, "task": task.name}
            rows[condition].append(results.once(trial, **key, example=given.example, **limits))
    return report(rows, "skills" + "-example" * given.example if ours else None)


if __name__ == "__main__":
    main()

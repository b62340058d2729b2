"""Claim 2: whether a model picks the right action more often when disclosure is staged.

python -m benchmarks.paper.staging [--tasks 79] [--endpoint URL] [--model NAME]

Each choice is one prompt: String's replies, then the request. The answer is held to the names that
those replies show. A stopped run resumes, and a larger `--tasks` extends a smaller one.
"""

import argparse
import asyncio
import hashlib
import json
import random
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.find import CATALOG, read_tasks
from benchmarks.measure import print_table
from benchmarks.paper.catalogue import SIZES, specs_of
from benchmarks.paper.choices import EARLY, STAGED, Choice, Trial, trials
from benchmarks.paper.study import RESULTS, Model, Results, Row, TooLong, mean, plot, share

RIGHT, WRONG_ACTION, WRONG_APP, TOO_LONG = "Right action", "Wrong action", "Wrong app", "Too long"
Answers = Mapping[Choice, str | None]
"""None where the prompt does not fit the model's context."""


def prompt(choice: Choice) -> str:
    """The request comes last, so that a server can reuse its reading of the replies."""
    return (
        f"{choice.shown}\n\nRequest: {choice.request}\n\n"
        f'Which {choice.kind} above serves this request? Answer as {{"{choice.kind}": "NAME"}}.'
    )


def ask(model: Model, choice: Choice) -> Row:
    if not choice.options:
        return {"answer": ""}
    properties = {choice.kind: {"type": "string", "enum": choice.options}}
    schema = {"type": "object", "properties": properties, "required": [choice.kind]}
    form = {"name": "choice", "strict": True, "schema": schema | {"additionalProperties": False}}
    try:
        answer = model.chat(
            [{"role": "user", "content": prompt(choice)}],
            response_format={"type": "json_schema", "json_schema": form},
        )
    except TooLong:
        return {"answer": None}
    return {"answer": json.loads(answer.text)[choice.kind], "read": answer.read}


def answer_all(model: Model, results: Results, made: Sequence[Trial]) -> Answers:
    """A prompt is asked once, however many trials have it, and beside those that start like it."""
    places = drawn()
    ranked = sorted((places[t.task.number], prompt(c), c) for t in made for c in t.choices)
    choices = dict.fromkeys(choice for *_, choice in ranked)
    answers = {}
    for done, choice in enumerate(choices, 1):
        key = hashlib.sha256(prompt(choice).encode()).hexdigest()[:12]
        row = results.once(lambda c=choice: {"right": c.right} | ask(model, c), prompt=key)
        answers[choice] = row["answer"]
        print(f"\r{done} of {len(choices)} choices", end="", file=sys.stderr)
    print(file=sys.stderr)
    return answers


def outcome(trial: Trial, answers: Answers) -> str:
    """The first wrong choice ends a trial. A wrong page leads to a wrong action."""
    if any(answers[choice] is None for choice in trial.choices):
        return TOO_LONG
    for choice in trial.choices:
        if (answer := answers[choice]) != choice.right:
            app_is_open = choice is not trial.choices[0]
            in_app = app_is_open or answer.startswith(f"{trial.task.app}.")
            return WRONG_ACTION if in_app else WRONG_APP
    return RIGHT


def report(made: Sequence[Trial], answers: Answers, image: str) -> None:
    cells: dict[tuple[str, int], dict[int, str]] = {}
    for trial in made:
        cell = cells.setdefault((trial.condition, trial.services), {})
        if (result := outcome(trial, answers)) != TOO_LONG:
            cell[trial.task.number] = result
    rows, panels = [], {RIGHT: {}, WRONG_ACTION: {}}
    for (condition, size), cell in sorted(cells.items(), key=lambda item: item[0][1]):
        if not cell:
            rows.append((size, condition, 0, *["-"] * 4))
            continue
        shares = {r: share([got == r for got in cell.values()]) for r in (*panels, WRONG_APP)}
        staged = cells[STAGED, size]
        gains = [(got == RIGHT) - (staged[n] == RIGHT) for n, got in cell.items() if n in staged]
        gain = "" if condition == STAGED else f"{mean([100 * each for each in gains]):+.0f}"
        rows.append((size, condition, len(cell), *(f"{s:.0%}" for s in shares.values()), gain))
        for title, bars in panels.items():
            bars.setdefault(condition, {})[f"{size} services"] = shares[title]
    header = ("Services", "Condition", "Tasks that fit", *panels, WRONG_APP, "Points gained")
    print_table(header, rows)
    plot(image, panels, ".0%")
    report_last_choice(made, answers)


def report_last_choice(made: Sequence[Trial], answers: Answers) -> None:
    """Every task on its right page: the one choice in which early parameters make a difference."""
    staged, early = (
        [each.choices[-1] for each in made if (each.condition, each.services) == (name, SIZES[0])]
        for name in (STAGED, EARLY)
    )
    pairs = [(a, b) for a, b in zip(staged, early, strict=True) if answers[b] is not None]
    names, parameters = ([answers[c] == c.right for c in side] for side in zip(*pairs, strict=True))
    gain = mean([100 * (b - a) for a, b in zip(names, parameters, strict=True)])
    chance = mean([1 / len(choice.options) for choice, _ in pairs]).value
    row = (f"{share(names):.0%}", f"{share(parameters):.0%}", f"{gain:+.0f}", f"{chance:.0%}")
    header = ("Tasks that fit", "Names only", "With parameters", "Points gained", "By chance")
    print_table(header, [(len(pairs), *row)])


def drawn() -> dict[int, int]:
    """Each task's turn, in order. A smallest group's tasks go together: they share long prompts."""
    specs = specs_of(CATALOG)
    places = random.Random(0).sample(range(len(specs)), len(specs))
    groups = (specs.index(task["spec"]) // SIZES[0] for task in read_tasks(CATALOG))
    turns = {number: places[group] for number, group in enumerate(groups, 1)}
    return dict(sorted(turns.items(), key=lambda item: item[1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    numbers = list(drawn())
    Model.add_flags(parser)
    parser.add_argument("--tasks", type=int, default=len(numbers))
    given = parser.parse_args()
    model = Model.at(given.endpoint, given.model)
    name = f"staging-{Path(model.name).name}"
    made = asyncio.run(trials(CATALOG, numbers[: given.tasks]))
    report(made, answer_all(model, Results(RESULTS / f"{name}.jsonl"), made), name)


if __name__ == "__main__":
    main()

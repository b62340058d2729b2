"""What the paper's studies share: a model, resumable results, intervals and plots.

Its libraries are the dependency group `paper`.
"""

import argparse
import json
import os
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import openai
from matplotlib import rc_context
from matplotlib.figure import Figure
from scipy import stats

from benchmarks.paper.serve import PORT
from benchmarks.peers import REPOSITORY

RESULTS = Path(__file__).with_name("results")
IMAGES = REPOSITORY / "docs" / "images"
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999")

Row = dict[str, Any]


class TooLong(Exception):
    """The conversation does not fit the model's context."""


class Answer(NamedTuple):
    text: str
    message: Row
    """The assistant's turn as it is sent back, with any `tool_calls`."""
    read: int
    written: int


@dataclass(frozen=True, slots=True)
class Model:
    client: openai.OpenAI
    name: str

    @staticmethod
    def add_flags(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--endpoint", default=f"http://127.0.0.1:{PORT}/v1")
        parser.add_argument("--model", help="by default, the first that the endpoint lists")

    @classmethod
    def at(cls, endpoint: str, name: str | None = None) -> Self:
        """A key, if the endpoint needs one, comes from `ENDPOINT_KEY`."""
        key = os.environ.get("ENDPOINT_KEY", "none")
        client = openai.OpenAI(base_url=endpoint, api_key=key, timeout=3600)
        return cls(client, name or client.models.list().data[0].id)

    def chat(self, messages: Sequence[Any], max_tokens: int = 128, **fields: Any) -> Answer:
        """One greedy turn. `fields` join the request: `stop`, `tools`, a server's own."""
        try:
            reply = self.client.chat.completions.create(
                model=self.name,
                messages=messages,
                temperature=0,
                max_tokens=max_tokens,
                extra_body=fields,
            )
        except openai.BadRequestError as error:
            if "context" in str(error).lower() or "too long" in str(error):
                raise TooLong(str(error)) from error
            raise
        message, used = reply.choices[0].message, reply.usage
        turn = message.model_dump(include={"role", "content", "tool_calls"}, exclude_none=True)
        return Answer(message.content or "", turn, used.prompt_tokens, used.completion_tokens)


class Results:
    """A JSON Lines file with a row for each trial, so that a stopped run goes on where it was."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            file.seek(0)
            # A last line without its end was cut by a crash.
            whole = b"".join(line for line in file if line.endswith(b"\n"))
            file.truncate(len(whole))
        self.rows: list[Row] = list(map(json.loads, whole.splitlines()))

    def where(self, **key: object) -> list[Row]:
        return [row for row in self.rows if key.items() <= row.items()]

    def add(self, row: Row) -> Row:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row, ensure_ascii=False) + "\n")
        self.rows.append(row)
        return row

    def once(self, trial: Callable[[], Row], **key: object) -> Row:
        """The row with that key; `trial` runs only if there is none."""
        return next(iter(self.where(**key)), None) or self.add(key | trial())


class Estimate(NamedTuple):
    """A value with its 95% interval. A format applies to all three: `f"{estimate:.0%}"`."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def share(outcomes: Sequence[bool]) -> Estimate:
    """With Wilson's interval."""
    test = stats.binomtest(sum(outcomes), len(outcomes))
    return Estimate(test.statistic, *test.proportion_ci(method="wilson"))


def mean(values: Sequence[float]) -> Estimate:
    """With a bootstrap interval. To compare two conditions, pass each task's difference."""
    return _bootstrap(statistics.fmean, values)


def ratio(above: Sequence[float], below: Sequence[float]) -> Estimate:
    """Of two totals over the same tasks, with a paired bootstrap interval."""
    return _bootstrap(lambda a, b: sum(a) / sum(b), above, below)


def _bootstrap(statistic: Callable[..., float], *samples: Sequence[float]) -> Estimate:
    value = statistic(*samples)
    if len(samples[0]) < 2:
        return Estimate(value, value, value)
    found = stats.bootstrap(samples, statistic, paired=True, method="percentile", rng=0)
    return Estimate(value, *found.confidence_interval)


Bars = Mapping[str, Mapping[str, Estimate]]
"""By series, then by group along the axis. A series may lack a group."""


def plot(name: str, panels: Mapping[str, Bars], style: str = ",.0f", log: bool = False) -> None:
    """Writes `docs/images/NAME.svg`: a bar chart for each title, all with the same series."""
    figure = Figure(figsize=(max(6.5, 4.8 * len(panels)), 3.6), layout="constrained")
    rows = figure.subplots(1, len(panels), squeeze=False)
    for axes, (title, bars) in zip(rows[0], panels.items(), strict=True):
        groups = list(dict.fromkeys(group for series in bars.values() for group in series))
        width = 0.85 / len(bars)
        for number, (label, series) in enumerate(bars.items()):
            places = [groups.index(g) + (number - (len(bars) - 1) / 2) * width for g in series]
            values = [each.value for each in series.values()]
            spread = [[max(0, e.value - e.low) for e in series.values()]]
            spread += [[max(0, e.high - e.value) for e in series.values()]]
            colour = _COLOURS[number % len(_COLOURS)]
            drawn = axes.bar(places, values, width, yerr=spread, label=label, color=colour, log=log)
            labels = [format(value, style) for value in values]
            axes.bar_label(drawn, labels, padding=2, fontsize=7, rotation=90 * (len(bars) > 4))
        axes.margins(y=0.3 if log else 0.1)
        axes.set_xticks(range(len(groups)), groups)
        axes.yaxis.set_major_formatter(lambda value, _: format(value, style))
        axes.set_title(title + " (log scale)" * log, fontsize=10, pad=10)
        axes.spines[["top", "right"]].set_visible(False)
    legend = rows[0][0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    IMAGES.mkdir(exist_ok=True)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):
        figure.savefig(IMAGES / f"{name}.svg", metadata={"Date": None, "Creator": None})

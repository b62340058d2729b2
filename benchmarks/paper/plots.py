"""The pictures of `docs/evaluation.md`. They need the dependency group `paper`."""

from collections.abc import Mapping

from benchmarks.paper.intervals import Estimate
from benchmarks.peers import REPOSITORY

IMAGES = REPOSITORY / "docs" / "images"
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999")

Bars = Mapping[str, Mapping[str, Estimate]]
"""By series, then by group along the axis. A series may lack a group."""


def plot(name: str, panels: Mapping[str, Bars], style: str = ",.0f", log: bool = False) -> None:
    """Writes `docs/images/NAME.svg`: a bar chart for each title, all with the same series."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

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

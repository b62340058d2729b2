"""Saying, in few words, what a view of data leaves out."""

from collections.abc import Iterable

from string_runtime.formats.data.layout import runs
from string_runtime.formats.data.notation import jq_key, jq_path, name
from string_runtime.formats.data.prune import Field, Pruned
from string_runtime.formats.data.sample import Sample
from string_runtime.sfmd.values import Value

FEW_VALUES = 3
_URL_NAMES = 32
_FOR_PEOPLE = ("html", "web", "link")


def describe_omissions(pruned: Pruned, budget: int) -> str:
    shown = {field[-1] for field in pruned.shown}
    # A name alone will do unless a field of that name has a value somewhere else.
    empty = _names(f if f[-1] in shown else f[-1:] for f in pruned.empty if f not in pruned.shown)
    notes = [f"empty: {_some(empty, budget // 10)}"] if empty else []
    listed: Iterable[list[str]] = ()
    if pruned.leaves <= FEW_VALUES:
        # Where URLs are all that there is, their names are the content.
        listed = runs(_names(pruned.urls))
    elif urls := _names(field[-1:] for field in _by_use(pruned.urls)):
        notes.append(f"URLs omitted: {_some(urls, _URL_NAMES)}")
    lines = ["; ".join(notes), *(f"URLs omitted: {' '.join(run)}" for run in listed)]
    return "\n".join(f"({line})" for line in lines if line)


def _by_use(urls: Iterable[Field]) -> list[Field]:
    """Outer fields first, and among them those meant for people."""
    return sorted(urls, key=lambda f: (len(f), not any(word in f[-1] for word in _FOR_PEOPLE)))


def _names(fields: Iterable[Field]) -> list[str]:
    return list(dict.fromkeys(".".join(map(name, field)) for field in fields))


def _some(names: list[str], room: int) -> str:
    for count, text in enumerate(names):
        room -= len(text) + 1
        if room < 0:
            return " ".join([*names[:count], "…"])
    return " ".join(names)


def url_filter(sample: Sample, pruned: Pruned) -> str:
    """A jq filter for the most useful of the URLs left out, if a plain one reaches it."""
    if not pruned.urls:
        return ""
    values: list[Value] = [sample.value]
    if sample.streamed and isinstance(sample.value, list):
        values = sample.value
    steps = ""
    for key in _by_use(pruned.urls)[0]:
        while values and all(isinstance(value, list) for value in values):
            steps = f"{steps or '.'}[]"
            values = [item for value in values if isinstance(value, list) for item in value]
        if not all(value is None or isinstance(value, dict) for value in values):
            return ""
        steps += f".{jq_key(key)}"
        values = [value.get(key) if isinstance(value, dict) else None for value in values]
    return steps if len(steps) < 100 else ""


def describe_gaps(sample: Sample) -> str:
    parts = [
        f"{gap.kept:,} of {gap.count}" + (f" in {jq_path(gap.path)[:80]}" if gap.path else "")
        for gap in sample.gaps[:3]
    ]
    more = ", …" if len(sample.gaps) > len(parts) else ""
    return f"(only the first {', '.join(parts)}{more} follow; jq reads all)" if parts else ""

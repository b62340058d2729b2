"""One action's `--help`: its parameters, and nothing of how it is carried out.

Plain help shows the first line of each description, and none for optional parameters when there are
many. `--help NAME` and `--help all` leave nothing out.
"""

import json
import re
from dataclasses import replace

from string_runtime.actions.arguments import WordReader
from string_runtime.errors import InvalidPayload
from string_runtime.sfmd.action import Action, Parameter
from string_runtime.sfmd.words import did_you_mean, quote

_DESCRIBED_OPTIONS = 12
_NAMED_OPTIONS = 60
_CHOICE_CHARS = 100
_BRIEF_CHARS = 30
_USAGE_PARAMETERS = 6
# A length that few values reach is not worth its tokens.
_ROOMY = 100


def takes_any_words(action: Action) -> bool:
    """Whether the command passes on words that no parameter declares."""
    if action.verb != "CLI":
        return False
    return "ARGS" in action.dollar_names or ("{...args}" in action.target and not action.parameters)


def wants_help(action: Action, args: str) -> bool:
    return _after_help(action, args) is not None


def _after_help(action: Action, args: str) -> str | None:
    """The word after the help flag, empty if there is none; None without the flag."""
    if "-h" not in args:
        return None
    own = any("h" in (each.alias, each.name) for each in action.parameters)
    words = WordReader(args, values=True)
    try:
        for word in words:
            if word.quoted:
                continue
            if word.text == "--":
                break
            if word.text == "--help" or (word.text == "-h" and not own):
                return next((each.text for each in words), "")
    except InvalidPayload:
        pass  # Binding reports the unclosed quote.
    return None


def usage(action: Action, invocation: str) -> str:
    needed = [f"--{each.name} <{each.type}>" for each in action.parameters if each.needed]
    if len(needed) > _USAGE_PARAMETERS:
        return f"{invocation} --help"
    return " ".join([invocation, *needed])


def describe(action: Action, invocation: str, args: str = "", app: str | None = None) -> str:
    """`app` is the installed app whose pages a parameter's `see:` names."""
    if app:
        located = (
            replace(each, see=f"app:{app}/{each.see}") if each.see and ":" not in each.see else each
            for each in action.parameters
        )
        action = replace(action, parameters=tuple(located))
    topic = _after_help(action, args) or ""
    names = {each.name: each for each in action.parameters}
    if topic == "all":
        lines = [parameter_line(each, whole=True) for each in action.parameters]
        return "\n".join([_heading(invocation, action.description), *lines])
    if parameter := names.get(topic.lstrip("-")):
        return parameter_line(parameter, whole=True)
    if topic and args.split()[0] == "--help" and not topic.startswith("-"):
        advice = did_you_mean(topic, list(names))
        raise InvalidPayload(f"No parameter {topic[:60]!r}.{advice}", f"{invocation} --help")
    return "\n".join(_summary(action, invocation))


def _summary(action: Action, invocation: str) -> list[str]:
    optional = [each for each in action.parameters if not each.required]
    crowded = len(optional) > _DESCRIBED_OPTIONS
    described = [each for each in action.parameters if each.required or not crowded]
    lines = [_heading(invocation, _first_line(action.description)), *map(parameter_line, described)]
    if crowded:
        unnamed = len(optional) - _NAMED_OPTIONS
        flags = " ".join(map(_brief, optional[:_NAMED_OPTIONS]))
        lines.append(f"Optional: {flags}" + (f" and {unnamed} more" if unnamed > 0 else ""))
    if takes_any_words(action):
        lines.append("Any other arguments are passed on.")
    elif not action.parameters:
        lines.append("No parameters.")
    if crowded or any(map(_has_more, described)):
        lines.append("More: --help NAME, --help all")
    elif "\n" in action.description.strip():
        lines.append("More: --help all")
    return lines


def _brief(parameter: Parameter) -> str:
    kind = _kind(parameter, whole=False)
    kind = kind if len(kind) <= _BRIEF_CHARS else parameter.type
    if parameter.nullable:
        kind += "|null"
    return f"--{parameter.name}" if kind == "string" else f"--{parameter.name} <{kind}>"


def _heading(invocation: str, description: str) -> str:
    return f"{invocation} — {description}" if description else invocation


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0]


def _has_more(parameter: Parameter) -> bool:
    long_choices = _choices(parameter, whole=False).endswith("|…")
    return long_choices or "\n" in parameter.description.strip()


def parameter_line(parameter: Parameter, *, whole: bool = False) -> str:
    alias = f"-{parameter.alias}, " if parameter.alias else ""
    notes = ["required"] if parameter.needed else []
    if parameter.default and f"(default {parameter.default})" not in parameter.description:
        default = parameter.default if whole else parameter.default[:_CHOICE_CHARS]
        cut = "…" if default != parameter.default else ""
        notes.append(f"default {default if parameter.expands else quote(default)}{cut}")
    if parameter.nullable:
        notes.append("or null")
    parts = [
        f"{alias}--{parameter.name} <{_kind(parameter, whole)}>",
        f"({', '.join(notes)})" if notes else "",
        parameter.description.strip() if whole else _first_line(parameter.description),
        f"→ /open {quote(parameter.see)}" if parameter.see else "",
    ]
    return " ".join(filter(None, parts))


def _kind(parameter: Parameter, whole: bool) -> str:
    if parameter.choices:
        choices = _choices(parameter, whole)
        kind = f"({choices})[]" if parameter.is_list else choices
    else:
        kind = parameter.shape or parameter.type
    numeric = parameter.type in ("number", "integer")
    roomy = float(parameter.minimum or 0) <= 1 and float(parameter.maximum or "inf") >= _ROOMY
    told = not (parameter.minimum or parameter.maximum) or kind.endswith(" items")
    if told or (roomy and not numeric and not whole):
        return kind
    unit = "" if numeric else " items" if parameter.is_list else " chars"
    return f"{kind} {parameter.minimum or ''}..{parameter.maximum or ''}{unit}"


def _choices(parameter: Parameter, whole: bool) -> str:
    if len(parameter.choices) == 1 and parameter.item_type == "string":
        # Bare, a lone choice would read as the name of a type.
        return json.dumps(parameter.choices[0], ensure_ascii=False)
    shown: list[str] = []
    length = 0
    for choice in parameter.choices:
        length += len(choice) + 1
        if shown and length > _CHOICE_CHARS and not whole:
            return "|".join([*shown, "…"])
        shown.append(choice if re.fullmatch(r"[^\s|<>'\"]+", choice) else quote(choice))
    return "|".join(shown)

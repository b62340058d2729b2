"""`/set` and `/unset`: `{variables}` of a topic, and `$VALUES` stored for an app."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from string_runtime.actions.storing import app_owner, describe_pin, pinned_hosts, storing
from string_runtime.calls.call import SMALLEST_BUDGET, Call
from string_runtime.calls.result import Result, Summary, text_result
from string_runtime.calls.verb import BodyRule, Verb, flag, operand
from string_runtime.documents.owners import NOBODY, current_owner
from string_runtime.errors import InvalidPayload, InvalidTarget, NotFound
from string_runtime.phrases import clip, sentences
from string_runtime.sfmd.action import REST_OF_LINE
from string_runtime.sfmd.words import did_you_mean
from string_runtime.trust.masking import refuse_masks
from string_runtime.trust.secrets import Owner

_NAME = r"(\$[A-Za-z_]\w*|\{[A-Za-z_]\w*\}|[A-Za-z_]\w*)"
_ASSIGNMENT = re.compile(rf"{_NAME}\s*=\s*(.*)", re.ASCII)
_FENCE = re.compile(rf"(`{{3,}})\s*{_NAME}", re.ASCII)
_LEAST = {
    "_view_chars": SMALLEST_BUDGET,
    "_wait_seconds": 1,
    "_page_seconds": 1,
    "_diff_context": 0,
    "_diff_max_lines": 1,
}
_FORMS = '/set {name} = "value"'


class Assignment(NamedTuple):
    name: str
    value: str


async def set_variables(
    call: Call, body: str | None, line: str = "", plain: bool = False, project: bool = False
) -> Result:
    line = line.strip()
    if line.endswith(" --plain"):
        line, plain = line.removesuffix(" --plain").rstrip(), True
    if not line and not (body or "").strip():
        return _list(call)
    # Everything is checked before anything is set, and no error repeats a value.
    assignments = list(_read(line, body))
    for name, value in assignments:
        _check(call, name, value)
    await _check_storing(call, [name for name, _ in assignments])
    lines = [
        await _assign(call, name, value, plain=plain, project=project)
        for name, value in assignments
    ]
    hints = ("/open",) if call.topic.app else ()
    return Result(display=Summary("\n".join(lines)), hints=hints)


def _is_complete(line: str, body: str) -> bool:
    """A name alone on the first line takes all that follows as its value."""
    line = re.sub(r"^(?:--(?:plain|project)\s*)+", "", line).strip()
    if re.fullmatch(rf"{_NAME}\s*=?", line, re.ASCII):
        return False
    try:
        list(_read(line, body))
    except InvalidPayload:
        return False
    return True


def _read(args: str, body: str | None) -> Iterator[Assignment]:
    alone = re.fullmatch(rf"{_NAME}\s*=?", args, re.ASCII)
    if alone and body:
        yield Assignment(alone[1].strip("{}"), re.sub(r"\r?\n\Z", "", body))
        return
    lines = enumerate(re.split(r"\r?\n", f"{args}\n{body or ''}"), 1)
    for number, line in lines:
        if fence := _FENCE.fullmatch(line.strip()):
            yield Assignment(fence[2].strip("{}"), _fenced(lines, fence[1]))
        elif assignment := _ASSIGNMENT.fullmatch(line.strip()):
            yield Assignment(assignment[1].strip("{}"), _unquoted(assignment[2], number))
        elif line.strip():
            raise InvalidPayload(f"Line {number} is not NAME = VALUE. Nothing was set.", _FORMS)


def _fenced(lines: Iterator[tuple[int, str]], marks: str) -> str:
    kept = []
    for _, line in lines:
        if line.strip().startswith(marks) and not line.strip().strip("`"):
            break
        kept.append(line)
    return "\n".join(kept)


def _unquoted(value: str, line: int) -> str:
    if not value.startswith(("'", '"')):
        return value
    if len(value) < 2 or value[-1] != value[0]:
        raise InvalidPayload(
            f"The quote on line {line} is not closed. For several lines, put only the name after "
            "/set, and the value beneath it."
        )
    if re.search(rf"{value[0]},?\s+[${{]\w+}}?\s*=\s*{value[0]}", value):
        raise InvalidPayload(f"Line {line} sets two names. Give each a line. Nothing was set.")
    return value[1:-1]


async def _check_storing(call: Call, names: Sequence[str]) -> None:
    if stored := [name for name in names if name.startswith("$")]:
        await call.gate.check(storing(*stored))


def _check(call: Call, name: str, value: str) -> None:
    refuse_masks(value)
    if name.startswith("$"):
        _owner(call)
    elif name.startswith("_"):
        if name not in _LEAST:
            known = [f"{{{each}}}" for each in _LEAST]
            guess = did_you_mean(f"{{{name}}}", known) or f" There are {', '.join(known)}."
            raise InvalidPayload(f"No setting {{{name}}}.{guess}")
        if not re.fullmatch("[0-9]{1,7}", value) or int(value) < _LEAST[name]:
            raise InvalidPayload(f"{{{name}}} is a whole number from {_LEAST[name]} to 9999999.")


def _owner(call: Call, *, project: bool = False) -> Owner:
    app = call.topic.app
    if not app:
        owner = current_owner(call)
        app = owner.removeprefix("app:") if owner.startswith("app:") else "NAME"
        raise InvalidTarget(f"A $VALUE belongs to one app. Send this to topic app:{app}.")
    return app_owner(call, app, of_project=project)


async def _assign(call: Call, name: str, value: str, *, plain: bool, project: bool) -> str:
    if not name.startswith("$"):
        owner = NOBODY if name.startswith("_") else current_owner(call)
        call.services.topics.set_variable(call.topic, owner, name, value)
        return f"{{{name}}} = {_shown(call, value)}"
    app = _owner(call, project=project)
    hosts = await pinned_hosts(call, app.app, name[1:]) if app.source else None
    is_setting = call.services.secrets.set(
        app, name[1:], value, call.topic.config, plain or None, hosts or ()
    )
    if is_setting:
        return f"{name} = {_shown(call, value)}"
    waiting = "" if app.source else f" ({call.topic.app} is not installed yet)"
    return f"{name} is stored{describe_pin(hosts)}{waiting}."


def _shown(call: Call, value: str) -> str:
    lines = value.count("\n") + 1
    return f"({lines} lines)" if lines > 1 else f'"{clip(call.masker.text(value), 200)}"'


def _visible(call: Call) -> dict[str, str]:
    """The owner of each variable that is in force."""
    owners = (NOBODY, current_owner(call))
    return {name: owner for owner in owners for name in call.topic.variables.get(owner, ())}


def _list(call: Call) -> Result:
    variables = call.topic.variables
    rows = [
        f"{{{name}}} = {_shown(call, variables[owner][name])}"
        for name, owner in _visible(call).items()
    ]
    if call.topic.app:
        for name, entry in call.services.secrets.entries(_owner(call), call.topic.config).items():
            rows.append(f"${name} = {_shown(call, entry.value) if entry.plain else '(secret)'}")
    return text_result("\n".join(rows) or "No variables set.", _FORMS)


async def unset(call: Call, names: Sequence[str]) -> Result:
    names = [name.strip("{}") for name in names]
    await _check_storing(call, names)
    owners, secrets, config = _visible(call), call.services.secrets, call.topic.config
    for done, name in enumerate(names):
        if name.startswith("$") and secrets.unset(_owner(call), name[1:], config):
            continue
        if name not in owners:
            before = f"Unset {', '.join(names[:done])}." if done else ""
            raise NotFound(sentences(f"{name} is not set here.", before), "/set")
        call.services.topics.set_variable(call.topic, owners.pop(name), name, None)
    return Result(f"Unset {', '.join(names)}.", hints=("/set",))


def _is_a_setting(line: str) -> bool:
    return line.startswith("{_")


VERBS = (
    Verb(
        "set",
        set_variables,
        '[{name} = "value" | [--plain] $NAME = "value"]',
        "Set a variable, or in topic app:NAME a secret; alone, list them",
        "For several lines, put only the name after /set, and the value beneath it.\n"
        "--plain  store a setting that may be shown\n"
        "--project  for a project's app that is not installed yet\n"
        "{_view_chars}, {_wait_seconds}, {_page_seconds}  a topic's limits\n"
        "{_diff_context}, {_diff_max_lines}  the size of its diffs",
        parameters=(operand("line", REST_OF_LINE), flag("plain"), flag("project")),
        body=BodyRule(_is_complete, chains=True),
        in_shell=_is_a_setting,
        confidential=True,
        recorded=False,
    ),
    Verb(
        "unset",
        unset,
        "{name} | $NAME",
        "Remove variables or stored values",
        parameters=(operand("names", "string[]", required=True),),
        in_shell=_is_a_setting,
    ),
)

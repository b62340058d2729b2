"""A `CLI` action and its values as a process: constant source, and an environment."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from string_runtime.actions.scope import Scope
from string_runtime.body import KIB
from string_runtime.effects.shell.process import Process, inherited_environment
from string_runtime.errors import FormatError, InvalidPayload, TooLarge
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.shell_placeholders import (
    MARK,
    KnownNames,
    Placeholder,
    PlaceholderKind,
    mark,
)
from string_runtime.sfmd.shell_template import (
    AGENT_HOME,
    CompiledCommand,
    PathSlot,
    Shape,
    ValueSlot,
    compile_command,
    reference,
)
from string_runtime.sfmd.values import as_text

# Linux allows 128 KiB for a variable's name and value together.
VALUE_LIMIT = 128 * KIB - 32

_INTEGER = re.compile(r"[-+]?[0-9]{1,19}")


def plan_process(
    action: Action,
    scope: Scope,
    *,
    app_dir: Path,
    workspace: Path,
    in_app: bool,
    caller_env: Mapping[str, str],
) -> Process:
    """`in_app` is the frontmatter's `cwd: app`."""
    text = action.target
    names = KnownNames(
        frozenset(parameter.name for parameter in action.parameters),
        frozenset(name for name in scope.variables if f"{{{name}" in text),
        frozenset(name for name in (*scope.stored, *scope.context) if name in text),
    )
    template = compile_command(text, names)
    for _, cause, fix in template.faults:
        raise FormatError(f"{cause} {fix}")
    cwd = app_dir if in_app else workspace
    env = _environment(caller_env, scope, names.dollars)
    script = template.script
    for slot in template.values:
        words = _words(slot, action, scope)
        if len(words) > 1:
            spread = {f"{slot.variable}_{number}": word for number, word in enumerate(words)}
            script = script.replace(reference(slot.variable), " ".join(map(reference, spread)))
            env |= spread
        elif words:
            env[slot.variable] = words[0]
    for path in template.paths:
        env[path.variable] = f"{app_dir}/" if _is_the_apps(path, app_dir) else path.written
    if not in_app:
        folders = dict.fromkeys(_python_path(template, scope, app_dir, workspace))
        folders |= dict.fromkeys(filter(None, [scope.stored.get("PYTHONPATH")]))
        env |= {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(folders)}
    stdin = as_text(scope.value(action.stdin.name)) if action.stdin else ""
    shown = _shown(action, scope, names)
    return Process(script, shown, cwd, env, _encoded(stdin), action.timeout, caller_env=caller_env)


def _environment(caller: Mapping[str, str], scope: Scope, named: frozenset[str]) -> dict[str, str]:
    env = inherited_environment(caller)
    env |= {name: _checked(f"${name}", value) for name, value in scope.stored.items()}
    for name in named.intersection(scope.context) - {"ARGS"}:
        env[AGENT_HOME if name == "HOME" else name] = scope.context[name]
    return env


def _words(slot: ValueSlot, action: Action, scope: Scope) -> list[str]:
    placeholder = slot.placeholder
    label = (
        f"--{placeholder.name}"
        if placeholder.kind is PlaceholderKind.PARAMETER
        else placeholder.text
    )
    words = _values(placeholder, action, scope)
    if slot.shape is Shape.WORDS or not words:
        return [_checked(label, word) for word in words]
    text = " ".join(words)
    omitted = not text and placeholder.name not in scope.given
    if slot.shape is Shape.TEXT or omitted:
        return [_checked(label, text)]
    if not _INTEGER.fullmatch(text) or abs(int(text)) >= 2**63:
        raise InvalidPayload(f"{label} is used in arithmetic, so it must be a decimal integer.")
    # Without its leading zeros, which would make it octal.
    return [str(int(text))]


def _values(placeholder: Placeholder, action: Action, scope: Scope) -> list[str]:
    lists = {parameter.name for parameter in action.parameters if parameter.is_list}

    def each(name: str, index: int | None = None) -> list[str]:
        value = scope.value(name, index) if scope.has(name) else None
        if isinstance(value, list) and name in lists and index is None:
            return list(map(as_text, value))
        return [] if value is None else [as_text(value)]

    match placeholder.kind:
        case PlaceholderKind.WORDS:
            return list(scope.words)
        case PlaceholderKind.FLAGS if not action.parameters:
            return list(scope.words)
        case PlaceholderKind.FLAGS:
            names = (name for name in scope.arguments if name != getattr(action.stdin, "name", ""))
            return [word for name in names for it in each(name) for word in (f"--{name}", it)]
        case PlaceholderKind.DOLLAR:
            return [scope.dollar(placeholder.name) or ""]
        case _:
            return each(placeholder.name, placeholder.index)


def _checked(label: str, value: str) -> str:
    advice = "Pass a file's path, or use a parameter that the app marks (in:stdin)."
    if "\0" in value:
        raise InvalidPayload(
            f"{label} holds a NUL, which no program takes as an argument. {advice}"
        )
    if len(_encoded(value)) > VALUE_LIMIT:
        raise TooLarge(f"{label} is over the 128 KiB that a program takes as an argument. {advice}")
    return value


def _encoded(text: str) -> bytes:
    try:
        return os.fsencode(text)
    except UnicodeEncodeError:
        raise InvalidPayload("A value holds half of a surrogate pair, which is not text.") from None


def _is_the_apps(slot: PathSlot, app_dir: Path) -> bool:
    if slot.certain:
        return True
    # Of a path with a pattern or a placeholder, only the folders before that are known.
    known = re.sub(r"[^/]*[*?\[{].*", "", slot.path, flags=re.DOTALL)
    return os.path.basename(os.path.normpath(known)).strip(".") != "" and os.path.exists(
        app_dir / known
    )


def _python_path(
    template: CompiledCommand, scope: Scope, app_dir: Path, workspace: Path
) -> Iterator[str]:
    """The folder of each script that is run, which `PYTHONSAFEPATH` keeps Python from adding."""
    for parts in template.runs:
        path = "".join(
            part
            if isinstance(part, str)
            else scope.dollar(part.name) or as_text(scope.value(part.name, part.index))
            for part in parts
        )
        places = [app_dir / path] if parts[0] or path.startswith(str(app_dir)) else []
        places += [workspace / path] if path.endswith(".py") else []
        if script := next(filter(os.path.isfile, places), None):
            yield os.path.dirname(os.path.realpath(script))
    if not workspace.is_relative_to(app_dir):
        yield str(app_dir)


def _shown(action: Action, scope: Scope, names: KnownNames) -> str:
    marked, placeholders = mark(action.target, names)

    def show(found: re.Match[bytes]) -> bytes:
        placeholder = placeholders[int(found[1])]
        if placeholder.kind is PlaceholderKind.DOLLAR:
            return placeholder.text.encode()
        return shlex.join(_values(placeholder, action, scope)).encode(errors="replace")

    return MARK.sub(show, marked).decode()

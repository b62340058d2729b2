"""An `Action` as a fence that parses back to it. Importers write with this."""

import re
import unicodedata
from collections.abc import Collection, Iterator

from string_runtime.sfmd.action import HTTP_VERBS, Action, Credential, Parameter
from string_runtime.sfmd.parameter_line import SWITCH_TRAITS, VALUED_TRAITS, would_expand
from string_runtime.sfmd.quoting import quoted, quoted_if_needed, single_quoted


def format_action(action: Action) -> str:
    """The whole fence, and that of any code, with a final newline."""
    written = _fence(f"act.{action.id}", "\n".join(_lines(action)))
    if action.code:
        written += "\n" + _fence(f"act.{action.id}.python", action.code.rstrip("\n"))
    return written


def _fence(info: str, text: str) -> str:
    runs = re.findall(r"^\s*+(`{3,})", text, re.MULTILINE) if "```" in text else []
    fence = "`" * max((len(run) + 1 for run in runs), default=3)
    return f"{fence}{info}\n{text}\n{fence}\n"


def parameter_name(raw: str, taken: Collection[str] = ()) -> str:
    """A flag's name for what another format calls `raw`. `help` would ask for help instead."""
    plain = raw if raw.isascii() else without_accents(raw)
    stem = re.sub(r"[^\w-]+", "_", re.sub(r"^\W+|\W+$", "", plain)) or "value"
    name, count = stem, 1
    while name in taken or name == "help":
        count += 1
        if count > 100:  # skip ahead, or many equal names would take quadratic time
            count = max(count, len(taken))
        name = f"{stem}_{count}"
    return name


def without_accents(text: str) -> str:
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()


def _lines(action: Action) -> Iterator[str]:
    if action.verb == "CLI":
        yield "CLI" + ("\n" if "\n" in action.target else " ") + action.target
    elif not action.is_http:
        yield f"{action.verb} {quoted_if_needed(action.target)}"
    else:
        verb = action.verb if action.verb in HTTP_VERBS else f"HTTP {action.verb}"
        headers = (f"-H {quoted(f'{name}: {value}')}" for name, value in action.headers)
        yield " ".join([verb, action.target, *headers])
    yield from _settings(action)
    for parameter in action.parameters:
        yield _parameter(parameter)
        if parameter.keys:
            yield f"  # keys: {parameter.keys}"
    if action.returns:
        yield f"  # returns: {action.returns}"
    if action.body is not None:
        yield "  body:\n" + re.sub(r"(?m)^(?=.)", "    ", action.body)


def _settings(action: Action) -> Iterator[str]:
    if action.description:
        yield f"  description: {quoted(action.description)}"
    if action.timeout is not None:
        yield f"  timeout: {action.timeout:f}".rstrip("0").rstrip(".") + "s"
    if action.read_only:
        yield "  read-only"
    if action.confirm:
        yield "  confirm"
    if action.bodiless:
        has_fields = any(each.place == "field" for each in action.parameters)
        yield "  body: optional" if has_fields else "  body: none"
    if action.graphql:
        yield f"  graphql: {action.graphql}"
    if action.paging:
        yield "  paging: " + ", ".join(" ".join(pair).strip() for pair in action.paging)
    for way in action.auth:
        yield f"  auth: {' and '.join(map(_credential, way)) or 'none'}"


def _credential(credential: Credential) -> str:
    def word(text: str) -> str:
        bare = text != "and" and re.fullmatch(r"[\w:./-]+", text)
        return text if bare else quoted(text)

    name = [word(credential.name)] if credential.name else []
    if credential.prefix:
        name.append(credential.prefix)
    variables = [f"${variable}" for variable in credential.variables]
    return " ".join([credential.kind, *name, *variables, *map(word, credential.scopes)])


def _parameter(parameter: Parameter) -> str:
    alias = f", -{parameter.alias}" if parameter.alias else ""
    line = f"  {parameter.name}{alias}: {parameter.type}"
    traits = [trait for trait in SWITCH_TRAITS if getattr(parameter, trait)]
    if parameter.choices:
        listed = "|".join(map(quoted_if_needed, parameter.choices))
        traits.append(listed if len(parameter.choices) > 1 else f"choices:{listed}")
    for trait, field in VALUED_TRAITS.items():
        if value := getattr(parameter, field):
            traits.append(f"{trait}:{quoted_if_needed(value)}")
    if traits:
        line += f" ({', '.join(traits)})"
    if parameter.description:
        line += f" {quoted(parameter.description)}"
    default = parameter.default
    if default is None:
        return line
    if parameter.type in ("boolean", "integer", "number") and re.fullmatch(r"[\w.+-]+", default):
        return f"{line} = {default}"
    if parameter.expands:
        return line + ' = "' + default.replace('"', '\\"') + '"'
    return f"{line} = {single_quoted(default) if would_expand(default) else quoted(default)}"

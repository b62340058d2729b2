"""A function of a script, with all that it needs to run elsewhere, for `/save`."""

import ast
import inspect
import pathlib
import re
import symtable
from collections.abc import Iterator, Mapping
from typing import Any, Literal, get_args, get_origin

from string_runtime.scripting.cells import FROM_TEXT, Cells, is_optional
from string_runtime.scripting.frames import to_json

_TYPES: dict[object, str] = {
    **dict.fromkeys(FROM_TEXT, "string"),
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    dict: "object",
    pathlib.Path: "path",
}
_SECTION = re.compile(r"(?m)^(?:(?:Args|Arguments|Parameters|Returns|Raises):?\s*$|:param )")


class _Unsaveable(Exception):
    pass


def export(cells: Cells, name: str, apps: Mapping[str, str]) -> dict[str, str]:
    """The ending of an order: JSON with its `code`, `uses`, `description` and `parameters`."""
    try:
        function = cells.variables.get(name)
        if not inspect.isfunction(function) or not _is_as_defined(cells, name):
            defined = [
                each for each in cells.definitions if inspect.isfunction(cells.variables.get(each))
            ]
            raise _Unsaveable(
                f"This topic has no `def {name}` at the top of a script. "
                f"It has: {', '.join(defined) or 'none'}."
            )
        if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
            raise _Unsaveable(f"{name} must return its result, not await or yield it.")
        sources, uses = _needs(cells, name, apps)
        doc = inspect.getdoc(function) or ""
        declared = inspect.signature(function, eval_str=True).parameters.values()
        parameters = [_parameter(each, doc) for each in declared]
    except _Unsaveable as refusal:
        return {"error": str(refusal)}
    imports = [source for source in sources if source.startswith(("import ", "from "))]
    blocks = ["\n".join(imports), *(source for source in sources if source not in imports)]
    exported = {
        "code": "\n\n\n".join(filter(None, blocks)),
        "uses": sorted(uses),
        "description": " ".join(_SECTION.split(doc)[0].split()),
        "parameters": parameters,
    }
    return {"returned": to_json(exported)}


def _is_as_defined(cells: Cells, name: str) -> bool:
    return name in cells.definitions and cells.definitions[name].value is cells.variables.get(name)


def _needs(cells: Cells, name: str, apps: Mapping[str, str]) -> tuple[list[str], set[str]]:
    """The sources of `name` and of all that it leans on, in their order, and the apps they call."""
    needed, uses, of_the_moment = {name}, set[str](), set[str]()
    waiting = [name]
    while waiting:
        source = cells.definitions[waiting.pop()].source
        uses.update(apps.get(each, each) for each in _named_apps(source))
        for used in set(_global_names(symtable.symtable(source, "<saved>", "exec"))) - needed:
            if _is_as_defined(cells, used):
                needed.add(used)
                waiting.append(used)
            elif used in cells.variables and not used.startswith("__"):
                of_the_moment.add(used)
            elif used in apps:
                uses.add(apps[used])
            elif used == "_" or used not in cells.variables["__builtins__"]:
                of_the_moment.add(used)
    if of_the_moment:
        raise _Unsaveable(
            f"{name} leans on {', '.join(sorted(of_the_moment))}, which a later run will not have. "
            "Make each a parameter, or set it inside the function."
        )
    return [each.source for key, each in cells.definitions.items() if key in needed], uses


def _global_names(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_global() and symbol.is_referenced():
            yield symbol.get_name()
    for inner in table.get_children():
        yield from _global_names(inner)


def _named_apps(source: str) -> Iterator[str]:
    """Those reached as `apps.NAME` or `apps["NAME"]`."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(ast.Name("apps"), name):
                yield name
            case ast.Subscript(ast.Name("apps"), ast.Constant(str() as name)):
                yield name.partition(":")[0]


def _parameter(parameter: inspect.Parameter, doc: str) -> dict[str, Any]:
    """As `sfmd.action.Parameter` takes it."""
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise _Unsaveable(f"An action's parameters have names, so it cannot take {parameter}.")
    annotation, default = parameter.annotation, parameter.default
    if annotation is parameter.empty:
        annotation = type(default)
    nullable = is_optional(annotation)
    if nullable:
        others = [each for each in get_args(annotation) if each is not type(None)]
        annotation = others[0] if len(others) == 1 else object
    suffix = ""
    if annotation is list or get_origin(annotation) is list:
        annotation, suffix = next(iter(get_args(annotation)), object), "[]"
    choices = get_args(annotation) if get_origin(annotation) is Literal else ()
    kind = type(choices[0]) if choices else get_origin(annotation) or annotation
    told = re.search(rf"(?m)^\s*(?::param )?{parameter.name}(?: \(.*?\))?: +(.+)", doc)
    return {
        "name": parameter.name,
        "type": _TYPES.get(kind, "json") + suffix,
        "required": default is parameter.empty,
        "nullable": nullable,
        "choices": list(map(_spelled, choices)),
        "default": _spelled(default) if isinstance(default, str | int | float) else None,
        "description": told[1] if told else "",
    }


def _spelled(value: object) -> str:
    return value if isinstance(value, str) else to_json(value)

"""A function of a script, with all that it needs to run elsewhere, for `/save`."""

import ast
import enum
import inspect
import re
import symtable
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from string_runtime.scripting.annotations import declared, remark_in, spelled
from string_runtime.scripting.cells import Cells
from string_runtime.scripting.frames import to_json

_SECTION = re.compile(r"(?m)^(?:(?:Args|Arguments|Parameters|Returns|Raises):?\s*$|:param )")


class _Unsaveable(Exception):
    pass


def export(cells: Cells, name: str, apps: Mapping[str, str]) -> dict[str, str]:
    """The ending of an order: JSON with its `code`, `uses`, `description` and `parameters`."""
    try:
        defined = _functions(cells)
        if name not in defined:
            raise _Unsaveable(
                f"This topic has no `def {name}` at the top of a script. "
                f"It has: {', '.join(defined) or 'none'}."
            )
        function = cells.variables[name]
        if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
            raise _Unsaveable(f"{name} must return its result, not await or yield it.")
        sources, uses = _needs(cells, name, apps)
        doc = inspect.getdoc(function) or ""
        fixed = _with_fixed_defaults(defined[name])
        parameters = [
            _parameter(cells, each, doc, is_fixed=each.name in fixed)
            for each in inspect.signature(function).parameters.values()
        ]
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


def _functions(cells: Cells) -> dict[str, ast.FunctionDef | ast.AsyncFunctionDef]:
    """Those that the topic's scripts define themselves, whatever a decorator has made of them."""
    found = {}
    for name, definition in cells.definitions.items():
        node = ast.parse(definition.source).body[0]
        is_function = _is_as_defined(cells, name) and callable(definition.value)
        if is_function and isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            found[name] = node
    return found


def _with_fixed_defaults(function: ast.FunctionDef | ast.AsyncFunctionDef) -> set[str]:
    """Its parameters whose default is a literal. One such as `time.time()` is left to each run."""
    arguments = function.args
    pairs = [
        *zip(reversed(arguments.args), reversed(arguments.defaults), strict=False),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    fixed = set()
    for argument, default in pairs:
        unsigned = default.operand if isinstance(default, ast.UnaryOp) else default
        if isinstance(unsigned, ast.Constant):
            fixed.add(argument.arg)
    return fixed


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
    sources = {key: each.source for key, each in cells.definitions.items() if key in needed}
    return list(_in_order(sources, list(sources))), uses


def _in_order(waiting: dict[str, str], names: Iterable[str]) -> Iterator[str]:
    """Each source after those that defining it takes, which may have been defined anew since."""
    for name in names:
        if source := waiting.pop(name, None):
            table = symtable.symtable(source, "<saved>", "exec")
            classes = [each for each in table.get_children() if each.get_type() == "class"]
            for scope in (table, *classes):
                taken = [each.get_name() for each in scope.get_symbols() if each.is_global()]
                yield from _in_order(waiting, taken)
            yield source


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


def _parameter(
    cells: Cells, parameter: inspect.Parameter, doc: str, *, is_fixed: bool
) -> dict[str, Any]:
    """As `sfmd.action.Parameter` takes it."""
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise _Unsaveable(f"An action's parameters have names, so it cannot take {parameter}.")
    annotation, default = cells.resolved(parameter.annotation), parameter.default
    if annotation is parameter.empty:
        annotation = type(default)
    is_shown = isinstance(default, enum.Enum) or (
        is_fixed and isinstance(default, str | int | float)
    )
    told = re.search(rf"(?m)^\s*(?::param )?{parameter.name}(?: \(.*?\))?: +(.+)", doc)
    return {
        "name": parameter.name,
        **declared(annotation),
        "required": default is parameter.empty,
        "default": spelled(default) if is_shown else None,
        "description": told[1] if told else remark_in(annotation),
    }

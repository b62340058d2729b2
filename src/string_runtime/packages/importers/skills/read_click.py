"""Reads `click` and `typer` declarations from a script's syntax tree."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from string_runtime.packages.importers.skills.interface import (
    Option,
    Parser,
    UnreadableError,
    choices_of,
    constant,
    flag_name,
    keywords,
    last_name,
    value_type,
)

_HARMLESS = ("command", "group", "pass_context", "pass_obj", "version_option", "help_option")
_CLICK_SUFFIXES = ("-command", "-cmd", "-group", "-grp")


def read_click(tree: ast.Module) -> Parser | None:
    parsers: dict[str, Parser] = {}
    roots: list[Parser] = []
    for function, call in _decorated(tree, ("command", "group")):
        options = [option for each in function.decorator_list for option in _click_option(each)]
        parser = parsers[function.name] = _parser(function, call, options)
        owner = last_name(getattr(getattr(call, "func", call), "value", None))
        # Releases of click differ on whether such a suffix is part of the name.
        if owner in parsers and parser.word.endswith(_CLICK_SUFFIXES):
            raise UnreadableError
        (parsers[owner].subcommands if owner in parsers else roots).append(parser)
    if len(roots) > 1:
        raise UnreadableError
    return replace(roots[0], word="") if roots else None


def read_typer(tree: ast.Module) -> Parser | None:
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    if any(last_name(call) == "add_typer" for call in calls):
        raise UnreadableError
    run = {last_name(call.args[0]) for call in calls if call.args and last_name(call) == "run"}
    found = list(_decorated(tree, ("command",)))
    found = found or [(one, None) for one in _functions(tree) if one.name in run]
    commands = [_parser(one, call, list(_typer_options(one))) for one, call in found]
    shared = [list(_typer_options(one)) for one, _ in _decorated(tree, ("callback",))]
    if len(commands) == 1 and not shared:
        return replace(commands[0], word="")
    return Parser(options=shared[0] if shared else [], subcommands=commands) if commands else None


def _functions(tree: ast.Module) -> Iterator[ast.FunctionDef]:
    return (node for node in tree.body if isinstance(node, ast.FunctionDef))


def _decorated(
    tree: ast.Module, names: tuple[str, ...]
) -> Iterator[tuple[ast.FunctionDef, ast.expr | None]]:
    for function in _functions(tree):
        yield from ((function, one) for one in function.decorator_list if last_name(one) in names)


def _parser(function: ast.FunctionDef, call: ast.expr | None, options: list[Option]) -> Parser:
    given = keywords(call) if isinstance(call, ast.Call) else {}
    word = constant(next(iter(getattr(call, "args", ())), given.get("name")))
    about = constant(given.get("help")) or ast.get_docstring(function) or ""
    return Parser(str(word or function.name.lower().replace("_", "-")), str(about), options)


def _click_option(decorator: ast.expr) -> list[Option]:
    kind = last_name(decorator)
    if kind in _HARMLESS:
        return []
    if kind not in ("option", "argument") or not isinstance(decorator, ast.Call):
        raise UnreadableError
    names, nodes = [constant(node) for node in decorator.args], keywords(decorator)
    if not names or not all(isinstance(name, str) for name in names):
        raise UnreadableError
    given = {key: constant(node) for key, node in nodes.items()}
    declared, default = nodes.get("type"), given.get("default")
    listed = declared.args[:1] if isinstance(declared, ast.Call) else []
    option = Option(
        name=names[0].lower(),
        type=value_type(declared or ast.Name(type(default).__name__)).replace("boolean", "string"),
        takes="each" if given.get("multiple") else "one" if given.get("nargs", 1) == 1 else "all",
        help=str(given.get("help") or ""),
        default=default,
        choices=choices_of(constant(listed[0]))
        if listed and last_name(declared) == "Choice"
        else (),
    )
    if kind == "argument":
        needed = "default" not in given and given.get("nargs") != -1
        return [replace(option, required=bool(given.get("required", needed)))]
    switch = any(given.get(key) for key in ("is_flag", "flag_value", "count"))
    return [_flagged(replace(option, required=bool(given.get("required"))), names, switch)]


def _typer_options(function: ast.FunctionDef) -> Iterator[Option]:
    plain, named = function.args.args, function.args.kwonlyargs
    defaults = [None] * (len(plain) - len(function.args.defaults)) + function.args.defaults
    for argument, default in zip(plain + named, defaults + function.args.kw_defaults, strict=True):
        if last_name(argument.annotation) != "Context":
            yield _typer_option(argument, default)


def _typer_option(argument: ast.arg, default: ast.expr | None) -> Option:
    parts = list(ast.walk(argument.annotation)) if argument.annotation else []
    words = {last_name(part) for part in parts if isinstance(part, ast.Name)}
    calls = (part for part in (*parts, default) if isinstance(part, ast.Call))
    info = next((call for call in calls if last_name(call) in ("Option", "Argument")), None)
    given, names = (keywords(info), info.args) if info else ({}, [])
    if info and info is default:
        default, names = (names[0] if names else given.get("default")), names[1:]
    kind = next((word for word in ("bool", "int", "float") if word in words), "str")
    option = Option(
        name=argument.arg,
        type=value_type(ast.Name(kind)),
        takes="each"
        if words & {"list", "List"}
        else "all"
        if words & {"tuple", "Tuple"}
        else "one",
        required=default is None or constant(default) is ...,
        help=str(constant(given.get("help")) or ""),
        default=None if constant(default) is ... else constant(default),
    )
    if last_name(info) == "Argument" or (info is None and default is None):
        return replace(option, type=option.type.replace("boolean", "string"))
    flag = argument.arg.replace("_", "-")
    implied = f"--{flag}/--no-{flag}" if kind == "bool" else f"--{flag}"
    return _flagged(option, [str(constant(name)) for name in names] or [implied], kind == "bool")


def _flagged(option: Option, names: list[str], switch: bool) -> Option:
    """`names` are click's: flags, `--on/--off` pairs, and a variable's name."""
    pairs = [name.partition("/") for name in names if name.startswith("-")]
    if not pairs:
        raise UnreadableError
    flags = tuple(on.strip() for on, _, _ in pairs)
    opposite = next((off.strip() for _, _, off in pairs if off), "")
    option = replace(option, name=flag_name(flags), flags=flags, opposite=opposite)
    if switch or opposite:
        return replace(option, type="boolean", takes="none", default=option.default or None)
    return option

"""Reads a script's command line from its source, without running it.

Python may declare it with `argparse`, `click` or `typer`, a shell script with `getopts`, and a Node
script with `commander`.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from string_runtime.packages.scripts import python_imports

_TYPES = dict.fromkeys(("int", "INT", "IntRange"), "integer")
_TYPES |= dict.fromkeys(("float", "FLOAT", "FloatRange"), "number")

_SWITCHES = ("store_true", "store_false", "store_const", "append_const", "count")
_MAY_BE_ABSENT = ("?", "*", "REMAINDER", "...")
_DECLARING = re.compile(r"_*(add|register|configure|setup)")
_SAME_PARSER = ("add_argument_group", "add_mutually_exclusive_group", "add_subparsers")

_HARMLESS_DECORATORS = (
    "command",
    "group",
    "pass_context",
    "pass_obj",
    "version_option",
    "help_option",
)
_CLICK_SUFFIXES = ("-command", "-cmd", "-group", "-grp")

_GETOPTS = re.compile(r"""^[^#\n]*\bgetopts +["']?:?((?:[A-Za-z]:?)+)["']? """, re.MULTILINE)
_COMMANDER = re.compile(
    r"""\.(option|requiredOption|argument)\(\s*(["'`])(.+?)\2(?:\s*,\s*(["'`])(.*?)(?<!\\)\4)?"""
)
_COMMANDER_VALUE = re.compile(r"([<\[])([\w-]+)(\.\.\.)?[>\]]")


class UnreadableError(Exception):
    """The script builds its command line in a way that only running it would show."""


@dataclass(frozen=True, slots=True)
class Option:
    """A flag or, when it has no `flags`, a positional.

    takes:    `none` for a switch; `each` repeats the flag for every value, `all` gives it once
              before them; `rest` is a positional that swallows everything after it.
    opposite: The flag that turns a switch off.
    """

    name: str
    flags: tuple[str, ...] = ()
    type: str = "string"
    takes: Literal["none", "one", "each", "all", "rest"] = "one"
    required: bool = False
    help: str = ""
    default: object = None
    choices: tuple[str, ...] = ()
    opposite: str = ""


_OPERANDS = Option("args", takes="all", help="The words after the flags")


@dataclass(slots=True, eq=False)
class Parser:
    """The script itself, or one subcommand, which is called by `word`.

    attaches: `--flag=value` is understood, so a value that starts with a dash stays a value.
    """

    word: str = ""
    help: str = ""
    options: list[Option] = field(default_factory=list)
    subcommands: list["Parser"] = field(default_factory=list)
    attaches: bool = True


def _constant(node: ast.expr | None, names: dict[str, ast.expr] | None = None) -> Any:
    """The value of a literal, or of a module constant in `names`; else None."""
    if isinstance(node, ast.Name) and names:
        node = names.get(node.id)
    if isinstance(node, ast.JoinedStr):
        return "".join(str(_constant(piece) or "…") for piece in node.values)
    try:
        return ast.literal_eval(node) if node else None
    except (ValueError, TypeError, SyntaxError, RecursionError):
        return None


def _keywords(call: ast.Call) -> dict[str, ast.expr]:
    if any(keyword.arg is None for keyword in call.keywords):
        raise UnreadableError
    return {keyword.arg or "": keyword.value for keyword in call.keywords}


def _last_name(node: ast.expr | None) -> str:
    """`c` of `a.b.c` or `a.b.c(…)`."""
    match node:
        case ast.Call(func=inner):
            return _last_name(inner)
        case ast.Attribute(attr=name) | ast.Name(id=name):
            return name
    return ""


def _texts(nodes: list[ast.expr], names: dict[str, ast.expr] | None = None) -> tuple[str, ...]:
    texts = tuple(_constant(node, names) for node in nodes)
    if not texts or not all(isinstance(text, str) for text in texts):
        raise UnreadableError
    return texts


def _choices_of(value: object) -> tuple[str, ...]:
    listed = sorted(value, key=str) if isinstance(value, set) else value
    return tuple(map(str, listed)) if isinstance(listed, list | tuple | dict) else ()


def _flag_name(flags: tuple[str, ...]) -> str:
    return next((flag for flag in flags if flag.startswith("--")), flags[0]).lstrip("-")


def read_interface(source: str, tree: ast.Module | None) -> Parser | None:
    """`tree` is that of a Python script. None when the script declares no command line."""
    if tree is None:
        return _read_getopts(source) or _read_commander(source)
    imported = {name.partition(".")[0] for name in python_imports(source)}
    readers = {"typer": _read_typer, "click": _read_click, "argparse": _read_argparse}
    for library, read in readers.items():
        if library in imported and (parser := read(tree)):
            return parser
    return None


def _only(roots: list[Parser]) -> Parser | None:
    """The script's own parser, which no word calls."""
    if len(roots) > 1:
        raise UnreadableError
    return replace(roots[0], word="") if roots else None


def _read_argparse(tree: ast.Module) -> Parser | None:
    reader = _ArgparseReader(tree)
    reader.visit(tree)
    return _only([parser for parser in reader.roots if parser not in reader.inherited])


class _ArgparseReader(ast.NodeVisitor):
    """Follows assignments in source order, which is how such scripts are written."""

    def __init__(self, tree: ast.Module) -> None:
        self.roots: list[Parser] = []
        self.inherited: list[Parser] = []
        self._bound: dict[str, Parser] = {}
        self._constants = {
            ast.unparse(node.targets[0]): node.value
            for node in tree.body
            if isinstance(node, ast.Assign)
        }

    def visit_Assign(self, node: ast.Assign | ast.AnnAssign) -> None:
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        if parser := self._evaluate(node.value):
            self._bound[ast.unparse(target)] = parser

    visit_AnnAssign = visit_Assign

    def visit_Call(self, node: ast.Call) -> None:
        self._evaluate(node)

    def visit_For(self, node: ast.For) -> None:
        # A loop would give one declaration to several parsers, or several to one.
        if any(_last_name(inner) == "add_argument" for inner in calls_in(node)):
            raise UnreadableError
        self.generic_visit(node)

    def _evaluate(self, node: ast.expr | None) -> Parser | None:
        if not isinstance(node, ast.Call):
            return self._bound.get(ast.unparse(node)) if node else None
        method = _last_name(node)
        owner = self._evaluate(node.func.value) if isinstance(node.func, ast.Attribute) else None
        if method == "ArgumentParser":
            self.roots.append(self._parser(node))
            return self.roots[-1]
        if method in _SAME_PARSER:
            return owner
        if method in ("add_argument", "add_parser"):
            if owner is None:
                raise UnreadableError
            if method == "add_parser":
                owner.subcommands.append(self._parser(node, _texts(node.args, self._constants)[0]))
                return owner.subcommands[-1]
            owner.options += self._option(node)
        # Words that it does not declare, or a function that may declare more.
        handed = any(map(self._evaluate, node.args)) and _DECLARING.match(method)
        if method == "parse_known_args" or handed:
            raise UnreadableError
        return None

    def _parser(self, call: ast.Call, word: str = "") -> Parser:
        given = _keywords(call)
        about = _constant(given.get("help") or given.get("description"), self._constants)
        parser = Parser(word, about if isinstance(about, str) else "")
        for node in getattr(given.get("parents"), "elts", ()):
            if (parent := self._evaluate(node)) is None:
                raise UnreadableError
            self.inherited.append(parent)
            parser.options += parent.options
        return parser

    def _option(self, call: ast.Call) -> list[Option]:
        nodes = _keywords(call)
        named = call.args or [nodes[key] for key in nodes if key == "dest"]
        names = _texts(named, self._constants)
        given = {key: _constant(node, self._constants) for key, node in nodes.items()}
        action = given.get("action") or _last_name(nodes.get("action"))
        nargs = given.get("nargs") or _last_name(nodes.get("nargs"))
        if action in ("help", "version"):
            return []
        flags = names if names[0].startswith("-") else ()
        about = str(given.get("help") or "").replace("%(default)s", str(given.get("default")))
        option = Option(
            name=_flag_name(names),
            flags=flags,
            type=_TYPES.get(_last_name(nodes.get("type")), "string"),
            required=given.get("required") is True if flags else nargs not in _MAY_BE_ABSENT,
            help=about.replace("%%", "%"),
            default=given.get("default"),
            choices=_choices_of(given.get("choices")),
        )
        if action in _SWITCHES:
            return [_switch(replace(option, default=None))]
        if action == "BooleanOptionalAction":
            return [_switch(replace(option, opposite=f"--no-{option.name}"))]
        if nargs in ("REMAINDER", "..."):
            return [replace(option, takes="rest")]
        if nargs not in ("", "?", 1):
            if action == "append":
                # Groups of values, which one list cannot keep apart.
                raise UnreadableError
            return [replace(option, takes="all")]
        return [replace(option, takes="each" if action in ("append", "extend") else "one")]


def calls_in(node: ast.AST) -> list[ast.Call]:
    return [inner for inner in ast.walk(node) if isinstance(inner, ast.Call)]


def _read_click(tree: ast.Module) -> Parser | None:
    parsers: dict[str, Parser] = {}
    roots: list[Parser] = []
    for function, call in _decorated(tree, ("command", "group")):
        options = [option for each in function.decorator_list for option in _click_option(each)]
        parser = parsers[function.name] = _command(function, call, options)
        owner = _last_name(getattr(getattr(call, "func", call), "value", None))
        # Releases of click differ on whether such a suffix is part of the name.
        if owner in parsers and parser.word.endswith(_CLICK_SUFFIXES):
            raise UnreadableError
        siblings = parsers[owner].subcommands if owner in parsers else roots
        siblings.append(parser)
    return _only(roots)


def _read_typer(tree: ast.Module) -> Parser | None:
    calls = calls_in(tree)
    if any(_last_name(call) == "add_typer" for call in calls):
        raise UnreadableError
    run = {_last_name(call.args[0]) for call in calls if call.args and _last_name(call) == "run"}
    found = list(_decorated(tree, ("command",)))
    found = found or [(one, None) for one in _functions(tree) if one.name in run]
    commands = [_command(one, call, list(_typer_options(one))) for one, call in found]
    shared = [list(_typer_options(one)) for one, _ in _decorated(tree, ("callback",))]
    if not commands or (len(commands) == 1 and not shared):
        return _only(commands)
    return Parser(options=shared[0] if shared else [], subcommands=commands)


def _functions(tree: ast.Module) -> Iterator[ast.FunctionDef]:
    return (node for node in tree.body if isinstance(node, ast.FunctionDef))


def _decorated(
    tree: ast.Module, names: tuple[str, ...]
) -> Iterator[tuple[ast.FunctionDef, ast.expr | None]]:
    for function in _functions(tree):
        yield from ((function, one) for one in function.decorator_list if _last_name(one) in names)


def _command(function: ast.FunctionDef, call: ast.expr | None, options: list[Option]) -> Parser:
    given = _keywords(call) if isinstance(call, ast.Call) else {}
    word = _constant(next(iter(getattr(call, "args", ())), given.get("name")))
    about = _constant(given.get("help")) or ast.get_docstring(function) or ""
    return Parser(str(word or function.name.lower().replace("_", "-")), str(about), options)


def _click_option(decorator: ast.expr) -> list[Option]:
    kind = _last_name(decorator)
    if kind in _HARMLESS_DECORATORS:
        return []
    if kind not in ("option", "argument") or not isinstance(decorator, ast.Call):
        raise UnreadableError
    names, nodes = _texts(decorator.args), _keywords(decorator)
    given = {key: _constant(node) for key, node in nodes.items()}
    declared, default = nodes.get("type"), given.get("default")
    type_name = _last_name(declared) if declared else type(default).__name__
    option = Option(
        name=names[0].lower(),
        type=_TYPES.get(type_name, "string"),
        takes=_takes(repeats=given.get("multiple"), several=given.get("nargs", 1) != 1),
        help=str(given.get("help") or ""),
        default=default,
    )
    if type_name == "Choice" and isinstance(declared, ast.Call) and declared.args:
        option = replace(option, choices=_choices_of(_constant(declared.args[0])))
    if kind == "argument":
        needed = "default" not in given and given.get("nargs") != -1
        return [replace(option, required=bool(given.get("required", needed)))]
    switch = any(given.get(key) for key in ("is_flag", "flag_value", "count"))
    return [_flagged(replace(option, required=bool(given.get("required"))), names, switch)]


def _takes(*, repeats: object, several: object) -> Literal["each", "all", "one"]:
    if repeats:
        return "each"
    return "all" if several else "one"


def _typer_options(function: ast.FunctionDef) -> Iterator[Option]:
    plain, named = function.args.args, function.args.kwonlyargs
    defaults = [None] * (len(plain) - len(function.args.defaults)) + function.args.defaults
    for argument, default in zip(plain + named, defaults + function.args.kw_defaults, strict=True):
        if _last_name(argument.annotation) != "Context":
            yield _typer_option(argument, default)


def _typer_option(argument: ast.arg, default: ast.expr | None) -> Option:
    parts = list(ast.walk(argument.annotation)) if argument.annotation else []
    words = {_last_name(part) for part in parts if isinstance(part, ast.Name)}
    calls = (part for part in (*parts, default) if isinstance(part, ast.Call))
    info = next((call for call in calls if _last_name(call) in ("Option", "Argument")), None)
    given, names = (_keywords(info), info.args) if info else ({}, [])
    if info and info is default:
        default, names = (names[0] if names else given.get("default")), names[1:]
    kind = next((word for word in ("bool", "int", "float") if word in words), "str")
    option = Option(
        name=argument.arg,
        type=_TYPES.get(kind, "string"),
        takes=_takes(repeats=words & {"list", "List"}, several=words & {"tuple", "Tuple"}),
        required=default is None or _constant(default) is ...,
        help=str(_constant(given.get("help")) or ""),
        default=None if _constant(default) is ... else _constant(default),
    )
    if _last_name(info) == "Argument" or (info is None and default is None):
        return option
    flag = argument.arg.replace("_", "-")
    implied = f"--{flag}/--no-{flag}" if kind == "bool" else f"--{flag}"
    return _flagged(option, [str(_constant(name)) for name in names] or [implied], kind == "bool")


def _flagged(option: Option, names: Sequence[str], switch: bool) -> Option:
    """`names` are click's: flags, `--on/--off` pairs, and a variable's name."""
    pairs = [name.partition("/") for name in names if name.startswith("-")]
    if not pairs:
        raise UnreadableError
    flags = tuple(on.strip() for on, _, _ in pairs)
    opposite = next((off.strip() for _, _, off in pairs if off), "")
    option = replace(option, name=_flag_name(flags), flags=flags, opposite=opposite)
    if switch or opposite:
        return _switch(replace(option, default=option.default or None))
    return option


def _read_getopts(source: str) -> Parser | None:
    if len(found := _GETOPTS.findall(source)) != 1:
        return None
    options = []
    for letter, valued in re.findall(r"(\w)(:?)", found[0]):
        option = Option(letter, (f"-{letter}",))
        if valued or letter != "h":
            options.append(option if valued else _switch(option))
    return Parser(options=[*options, _OPERANDS], attaches=False)


def _read_commander(source: str) -> Parser | None:
    if "commander" not in source or re.search(r"\.(command|arguments|addOption)\(", source):
        return None
    options = []
    for method, _, usage, _, about in _COMMANDER.findall(source):
        flags = tuple(re.findall(r"(?<![\w-])--?\w[\w-]*", usage))
        if value := _COMMANDER_VALUE.search(usage):
            name = _flag_name(flags) if flags else value[2]
            needed = method == "requiredOption" or (not flags and value[1] == "<")
            option = Option(name, flags, required=needed, help=about)
            options.append(replace(option, takes="all") if value[3] else option)
        elif flags:
            options.append(_switch(Option(_flag_name(flags), flags, help=about)))
    if not options:
        return None
    if all(option.flags for option in options):
        options.append(_OPERANDS)
    return Parser(options=options)


def _switch(option: Option) -> Option:
    return replace(option, type="boolean", takes="none")

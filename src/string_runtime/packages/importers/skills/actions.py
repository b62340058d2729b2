"""A skill's scripts as actions: one for each script, or for each of its subcommands."""

import ast
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import PurePosixPath

from string_runtime.effects.files import FoundFile
from string_runtime.packages.importers.importer import content_of
from string_runtime.packages.importers.pages import AppAction, UniqueNames
from string_runtime.packages.importers.skills.interface import (
    Option,
    Parser,
    UnreadableError,
    calls_in,
    read_interface,
)
from string_runtime.packages.scripts import SCRIPT_SIZE, parse_python
from string_runtime.packages.summary import first_sentence, flatten
from string_runtime.sfmd.action import Action, Parameter
from string_runtime.sfmd.action_writer import format_action, parameter_name
from string_runtime.sfmd.parse import parse

_INTERPRETERS = {".py": "python3", ".sh": "bash", ".bash": "bash", ".rb": "ruby", ".pl": "perl"}
_INTERPRETERS |= {".js": "node", ".mjs": "node", ".cjs": "node", ".ts": "tsx", ".R": "Rscript"}
_NOT_SCRIPTS = re.compile(
    r"^(assets|examples?|references?|templates?|tests?)/|(^|/)(node_modules/|test_|__init__|setup\.py)"
    r"|[._]test\.\w+$"
)
_LEADING_COMMENT = re.compile(r"(?:#!.*\n)?\s*((?:[ \t]*(?:#|//|/?\*).*\n)+)")
_USAGE = re.compile(r"""usage:\s*+([^\n"'`]{4,160})""", re.IGNORECASE)
_CREDENTIAL = re.compile(
    r"""(?:environ(?:\.get)?|getenv|process\.env)[\[(.]["']?([A-Z]\w*_(?:KEY|TOKEN|SECRET))\b""",
    re.ASCII,
)
# PEP 723: a script may list its dependencies in a comment, from which uv installs them.
_LISTS_DEPENDENCIES = re.compile(
    r"(?m)^# /// script[ \t]*\n(?:#(?! ///).*\n)*?# dependencies *= *\[(?!\s*\])"
)
_TIMEOUT = 600.0

# These go into shell source, so they may hold nothing that a shell reads.
_PLAIN_WORD = re.compile(r"-{0,2}\w[\w.:-]*", re.ASCII)


def script_sources(files: Mapping[str, bytes | FoundFile]) -> dict[str, str]:
    """The text of each of a skill's files that is a script, in the order of their paths."""
    paths = (path for path in sorted(files) if not _NOT_SCRIPTS.search(path))
    return {path: source for path in paths if (source := _script_source(path, files[path]))}


def script_actions(scripts: Mapping[str, str]) -> tuple[list[AppAction], list[str]]:
    """The actions, and a note for each script that is not fully converted."""
    entries: list[AppAction] = []
    notes, names = [], UniqueNames(separator="_")
    for path, source in scripts.items():
        if re.search(r"[{}$\\'\x00-\x1f]", path):
            notes.append(f"{flatten(path)} has no action, because of the marks in its name.")
            continue
        actions, note = _actions(path, source)
        if note:
            notes.append(f"{path}: {note}")
        topics = (str(PurePosixPath(path).parent), PurePosixPath(path).stem)
        entries += (AppAction(replace(each, id=names.take(each.id)), topics) for each in actions)
    return entries, notes


def credentials(scripts: Mapping[str, str]) -> list[str]:
    """The keys and tokens that scripts read from their environment, which only `/set` fills."""
    return sorted({name for source in scripts.values() for name in _CREDENTIAL.findall(source)})


def _script_source(path: str, content: bytes | FoundFile) -> str:
    suffix = PurePosixPath(path).suffix
    if suffix and suffix not in _INTERPRETERS:
        return ""
    text = (
        content_of(content, SCRIPT_SIZE).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    )
    return text if suffix or text.startswith("#!") else ""


def _actions(path: str, source: str) -> tuple[list[Action], str]:
    suffix = PurePosixPath(path).suffix
    python = suffix == ".py" or (not suffix and "python" in source.partition("\n")[0])
    tree = parse_python(source) if python else None
    if not _is_program(source, tree, _INTERPRETERS.get(suffix, "")):
        return [], ""
    about = (ast.get_docstring(tree) if tree else _leading_comment(source)) or ""
    about = re.sub(rf"^\s*{re.escape(PurePosixPath(path).name)}\s*[-—–:]*", "", about).strip()
    stem, run = PurePosixPath(path).stem, _invocations(path, source)
    note = "its source could not be read as Python." if python and not tree else ""
    try:
        if parser := read_interface(source, tree):
            return [_typed_action(stem, run, chain, about) for chain in _chains([parser])], ""
    except (UnreadableError, RecursionError):
        note = "its flags are not plainly declared, so its action passes words on unchecked."
    usage = _USAGE.search(source)
    summary = "" if about.lower().startswith("usage") else first_sentence(about, 200)
    description = f"{summary or f'Run {path}'}. " + (f"Usage: {flatten(usage[1])}" if usage else "")
    command = _call(run, ["$ARGS"])
    action = Action(parameter_name(stem), "CLI", command, (), description.strip(), _TIMEOUT)
    return [action], note


def _is_program(source: str, tree: ast.Module | None, interpreter: str) -> bool:
    """False for a library, which does nothing when it is run."""
    if tree:
        return any(
            (isinstance(node, ast.If | ast.For | ast.While | ast.With) and _runs(node))
            or (isinstance(node, ast.Expr) and _runs(node) and "sys.path" not in ast.unparse(node))
            or (isinstance(node, ast.Assign) and "parse_args" in ast.unparse(node))
            or (isinstance(node, ast.Try) and any(isinstance(one, ast.Expr) for one in node.body))
            for node in tree.body
        )
    exports = interpreter in ("node", "tsx") and re.search(r"module\.exports|\bexport ", source)
    return not exports or bool(re.search(r"^#!|process\.argv|\.main\b|\.parse\(\)", source))


def _runs(node: ast.AST) -> bool:
    calls = (ast.unparse(one.func) for one in calls_in(node))
    return any(not name.startswith(("logging.", "warnings.", "load_dotenv")) for name in calls)


def _invocations(path: str, source: str) -> tuple[str, ...]:
    """The command that starts a script. Where there are two, the first needs uv."""
    plain = _invocation(path, source)
    if _LISTS_DEPENDENCIES.search(source) and " -m " not in plain:
        return f"uv run --quiet --script {shlex.quote(f'./{path}')}", plain
    return (plain,)


def _call(run: Sequence[str], words: Sequence[str]) -> str:
    first, *others = (" ".join([each, *words]) for each in run)
    if not others:
        return first
    return f"if command -v uv >/dev/null; then {first}; else {others[0]}; fi"


def _invocation(path: str, source: str) -> str:
    script = PurePosixPath(path)
    module = ".".join(script.with_suffix("").parts)
    if script.suffix == ".py" and re.search(r"^from \.", source, re.MULTILINE):
        return f"python3 -m {shlex.quote(module)}"
    own_interpreter = source.startswith("#!") and script.suffix in (".sh", ".ts")
    interpreter = "" if own_interpreter else _INTERPRETERS.get(script.suffix, "")
    return f"{interpreter} {shlex.quote(f'./{path}')}".strip()


def _chains(chain: list[Parser]) -> Iterator[list[Parser]]:
    """Each way from a parser down to a subcommand that has none of its own."""
    if not chain[-1].subcommands:
        yield chain
    for subcommand in chain[-1].subcommands:
        yield from _chains([*chain, subcommand])


def _typed_action(stem: str, run: Sequence[str], chain: Sequence[Parser], about: str) -> Action:
    command, parameters = _command_line(run, chain)
    name = parameter_name("_".join([stem, *(parser.word for parser in chain[1:])]))
    description = first_sentence(chain[-1].help or about, 200)
    action = Action(name, "CLI", command, parameters, description, _TIMEOUT)
    # Such as a default that is not one of its own choices.
    if parse(format_action(action).encode(errors="replace")).errors:
        raise UnreadableError
    return action


def _leading_comment(source: str) -> str:
    found = _LEADING_COMMENT.match(source)
    lines = (line.strip(" \t#/*=-") for line in (found[1] if found else "").splitlines())
    return "\n".join(lines).strip()


def _command_line(run: Sequence[str], chain: Sequence[Parser]) -> tuple[str, tuple[Parameter, ...]]:
    """`run` starts the script; `chain` is its parser and then each subcommand's."""
    parameters: dict[str, Parameter] = {}
    setup: list[str] = []
    words: list[str] = []
    for depth, parser in enumerate(chain):
        array = f"flags{depth or ''}"
        if parser.word:
            words.append(_checked(parser.word))
        optional, positional = [], []
        for option in sorted(parser.options, key=lambda option: not option.required):
            parameter = _parameter(option, parameters)
            parameters[parameter.name] = parameter
            if not option.flags:
                positional.append((option, parameter))
            elif option.required and option.takes == "one":
                words.append(_pair(option, f"{{{parameter.name}}}", parser))
            else:
                optional += _if_given(option, parameter.name, array, parser)
        if optional:
            setup += (f"{array}=()", *optional)
            words.append(f'"${{{array}[@]}}"')
        positional.sort(key=lambda pair: parser.options.index(pair[0]))
        setup += _no_gaps([parameter for _, parameter in positional])
        operands = [f"{{{parameter.name}}}" for _, parameter in positional]
        # After `--`, a value that starts with a dash is still a value.
        if not operands or parser is not chain[-1] or positional[0][0].takes == "rest":
            words += operands
        elif any(parameter.required for _, parameter in positional):
            words += ("--", *operands)
        else:
            setup.append(f"set -- {' '.join(operands)}")
            words.append('${1+--} "$@"')
    # Bare words fill parameters in this order, so the script's own positionals come first.
    flagged = {option.name for parser in chain for option in parser.options if option.flags}
    ordered = sorted(parameters.values(), key=lambda parameter: parameter.name in flagged)
    return "\n".join((*setup, _call(run, words))), tuple(ordered)


def _parameter(option: Option, taken: dict[str, Parameter]) -> Parameter:
    several = option.takes in ("each", "all", "rest")
    letters = (flag[1] for flag in option.flags if re.fullmatch(r"-[A-Za-gi-z]", flag))
    used = {parameter.alias for parameter in taken.values()}
    about, default = flatten(option.help), option.default
    scalar = isinstance(default, str | int | float) and default != ""
    # A flag's default is the script's to apply: given outright, it could clash with another flag.
    holds_place = scalar and not option.flags and not several
    if scalar and not holds_place and "default" not in about.lower():
        about = f"{about} (default: {flatten(str(default))})".strip()
    return Parameter(
        name=parameter_name(option.name, taken),
        type=f"{option.type}[]" if several else option.type,
        required=option.required,
        description=about,
        default=str(default) if holds_place else None,
        alias=next((letter for letter in letters if letter not in used), None),
        choices=option.choices,
    )


def _if_given(option: Option, name: str, array: str, parser: Parser) -> list[str]:
    """The bash that adds an optional flag to `array` when the caller gave it."""
    if option.takes == "none":
        states = (("true", _flag(option)), ("false", option.opposite))
        return [
            f'[ "{{{name}}}" != {state} ] || {array}+=({_checked(flag)})'
            for state, flag in states
            if flag
        ]
    if option.takes in ("all", "rest"):
        return [f'set -- {{{name}}}; [ $# = 0 ] || {array}+=({_flag(option)} "$@")']
    pair = _pair(option, '"$each"', parser)
    return [f"for each in {{{name}}}; do {array}+=({pair}); done"]


def _no_gaps(positionals: Sequence[Parameter]) -> list[str]:
    """A positional that is left out would hand its place to the next."""
    return [
        f'[ -z "{{{later.name}}}" ] || [ -n "{{{first.name}}}" ] || '
        f'{{ echo "--{later.name} needs --{first.name}." >&2; exit 2; }}'
        for first, later in pairwise(positionals)
        if not (first.required or later.required)
        and first.default is None
        and later.default is None
    ]


def _pair(option: Option, value: str, parser: Parser) -> str:
    flag = _flag(option)
    return f"{flag}{'=' if parser.attaches and flag.startswith('--') else ' '}{value}"


def _flag(option: Option) -> str:
    return _checked(next((one for one in option.flags if one.startswith("--")), option.flags[0]))


def _checked(word: str) -> str:
    if not _PLAIN_WORD.fullmatch(word):
        raise UnreadableError
    return word

"""Which of a skill's files are scripts, and an action for each or for each of its subcommands."""

import ast
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from string_runtime.packages.importers.pages import Entry, Names
from string_runtime.packages.importers.skills.command_line import command_line
from string_runtime.packages.importers.skills.interface import Parser, UnreadableError
from string_runtime.packages.importers.skills.read_argparse import read_argparse
from string_runtime.packages.importers.skills.read_click import read_click, read_typer
from string_runtime.packages.importers.skills.read_other import read_commander, read_getopts
from string_runtime.packages.scripts import SCRIPT_SIZE, parse_python, python_imports
from string_runtime.packages.summary import first_sentence, flatten
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.action_writer import format_action, parameter_name
from string_runtime.sfmd.parse import parse

_INTERPRETERS = {".py": "python3", ".sh": "bash", ".bash": "bash", ".rb": "ruby", ".pl": "perl"}
_INTERPRETERS |= {".js": "node", ".mjs": "node", ".cjs": "node", ".ts": "tsx", ".R": "Rscript"}
_NOT_SCRIPTS = re.compile(
    r"^(assets|examples?|references?|templates?|tests?)/|(^|/)(node_modules/|test_|__init__|setup\.py)"
    r"|[._]test\.\w+$"
)
_READERS = {"typer": read_typer, "click": read_click, "argparse": read_argparse}
_LEADING_COMMENT = re.compile(r"(?:#!.*\n)?\s*((?:[ \t]*(?:#|//|/?\*).*\n)+)")
_USAGE = re.compile(r"""usage:\s*+([^\n"'`]{4,160})""", re.IGNORECASE)
_CREDENTIAL = re.compile(
    r"""(?:environ(?:\.get)?|getenv|process\.env)[\[(.]["']?([A-Z]\w*_(?:KEY|TOKEN|SECRET))\b""",
    re.ASCII,
)
_TIMEOUT = 600.0


def script_actions(files: Mapping[str, bytes | Path]) -> tuple[list[Entry], list[str]]:
    """The actions, and a note for each script that is not fully converted."""
    entries, notes, names = [], [], Names(separator="_")
    for path, content in sorted(files.items()):
        if _NOT_SCRIPTS.search(path) or not (source := _script_source(path, content)):
            continue
        if re.search(r"[{}$\\'\x00-\x1f]", path):
            notes.append(f"{flatten(path)} has no action, because of the marks in its name.")
            continue
        actions, note = _actions(path, source)
        notes += [f"{path}: {note}"] if note else []
        for action in actions:
            topics = (str(PurePosixPath(path).parent), PurePosixPath(path).stem)
            entries.append(Entry(replace(action, id=names.take(action.id)), topics))
    return entries, notes


def credentials(files: Mapping[str, bytes | Path]) -> list[str]:
    """The keys and tokens that scripts read from their environment, which only `/set` fills."""
    sources = (_script_source(*file) for file in files.items() if not _NOT_SCRIPTS.search(file[0]))
    return sorted({name for source in sources for name in _CREDENTIAL.findall(source)})


def _script_source(path: str, content: bytes | Path) -> str:
    suffix = PurePosixPath(path).suffix
    if suffix and suffix not in _INTERPRETERS:
        return ""
    if isinstance(content, Path):
        with content.open("rb") as file:
            content = file.read(SCRIPT_SIZE)
    text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    return text if suffix or text.startswith("#!") else ""


def _actions(path: str, source: str) -> tuple[list[Action], str]:
    suffix = PurePosixPath(path).suffix
    python = suffix == ".py" or (not suffix and "python" in source.partition("\n")[0])
    tree = parse_python(source) if python else None
    if not _is_program(source, tree, _INTERPRETERS.get(suffix, "")):
        return [], ""
    about = (ast.get_docstring(tree) if tree else _leading_comment(source)) or ""
    about = re.sub(rf"^\s*{re.escape(PurePosixPath(path).name)}\s*[-—–:]*", "", about).strip()
    stem, run = PurePosixPath(path).stem, _invocation(path, source)
    note = "its source could not be read as Python." if python and not tree else ""
    try:
        if parser := _declared(source, tree):
            return [_typed(stem, run, chain, about) for chain in _chains([parser])], ""
    except (UnreadableError, RecursionError):
        note = "its flags are not plainly declared, so its action passes words on unchecked."
    usage = _USAGE.search(source)
    summary = "" if about.lower().startswith("usage") else first_sentence(about, 200)
    description = f"{summary or f'Run {path}'}. " + (f"Usage: {flatten(usage[1])}" if usage else "")
    action = Action(parameter_name(stem), "CLI", f"{run} $ARGS", (), description.strip(), _TIMEOUT)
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
    calls = (ast.unparse(one.func) for one in ast.walk(node) if isinstance(one, ast.Call))
    return any(not name.startswith(("logging.", "warnings.", "load_dotenv")) for name in calls)


def _invocation(path: str, source: str) -> str:
    script = PurePosixPath(path)
    module = ".".join(script.with_suffix("").parts)
    if script.suffix == ".py" and re.search(r"^from \.", source, re.MULTILINE):
        return f"python3 -m {shlex.quote(module)}"
    own_interpreter = source.startswith("#!") and script.suffix in (".sh", ".ts")
    interpreter = "" if own_interpreter else _INTERPRETERS.get(script.suffix, "")
    return f"{interpreter} {shlex.quote(f'./{path}')}".strip()


def _declared(source: str, tree: ast.Module | None) -> Parser | None:
    if tree is None:
        return read_getopts(source) or read_commander(source)
    imported = {name.partition(".")[0] for name in python_imports(source)}
    return next(filter(None, (_READERS[name](tree) for name in _READERS if name in imported)), None)


def _chains(chain: list[Parser]) -> Iterator[list[Parser]]:
    if not chain[-1].subcommands:
        yield chain
    for subcommand in chain[-1].subcommands:
        yield from _chains([*chain, subcommand])


def _typed(stem: str, run: str, chain: Sequence[Parser], about: str) -> Action:
    command, parameters = command_line(run, chain)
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

"""The manual's reference pages list what the source has, no more and no less."""

import ast
import os
import re
from pathlib import Path

from string_runtime.packages.importers.table import FLAGS
from string_runtime.verbs.table import VERBS
from tests.verb_page import verb_page

PROJECT = Path(__file__).parent.parent
SOURCES = [
    path.read_text("utf-8")
    for path in (PROJECT / "src/string_runtime").rglob("*.py")
    if "apps" not in path.parent.parts[-2:]
]
NODES = [node for source in SOURCES for node in ast.walk(ast.parse(source))]
CAPITALS = re.compile(r"[A-Z][A-Z_]+")
# A shell action's values and paths travel to bash under these names, which nobody else sees.
INTERNAL_VARIABLES = {"STRING_AGENT_HOME", "STRING_END", "STRING_P", "STRING_V"}
# These are read for what they usually mean.
USUAL_VARIABLES = {"TERM"}


def page(name):
    return (PROJECT / "docs" / name).read_text("utf-8")


def first_column(text):
    cells = re.findall(r"^\| (.*?) \|", text, re.MULTILINE)
    return {name for cell in cells for name in re.findall(r"`\$?(\w+)`", cell)}


def assignments():
    """Each name that is given a value, by `=` or as a keyword, and that value."""
    for node in NODES:
        if isinstance(node, ast.keyword):
            yield node.arg, node.value
        elif isinstance(node, ast.AnnAssign):
            yield ast.unparse(node.target), node.value
        elif isinstance(node, ast.Assign):
            yield ast.unparse(node.targets[0]), node.value


def error_codes():
    constants, codes = {}, set()
    for name, value in assignments():
        if isinstance(value, ast.Constant):
            constants[name] = value.value
    for name, value in assignments():
        if name in ("code", "default_code") and isinstance(value, ast.Constant):
            codes.add(value.value)
        elif name == "code" and isinstance(value, ast.Name):
            codes.add(constants.get(value.id))
    codes |= {constants["RUNNING"]}
    codes |= {f"{start}N" for source in SOURCES for start in re.findall(r'code=f"(\w+)\{', source)}
    return {code for code in codes if isinstance(code, str) and CAPITALS.fullmatch(code)}


def test_the_verbs_are_the_command_table_s():
    if os.environ.get("REGENERATE"):
        (PROJECT / "docs/commands.md").write_text(verb_page(), "utf-8")
    assert page("commands.md") == verb_page(), "run: REGENERATE=1 make test"


def test_the_help_of_install_has_every_importer_s_flags():
    detail = VERBS.find("install").detail
    assert [flag for flag, word in FLAGS.items() if f"{flag} {word}" not in detail] == []


def test_the_error_codes_are_the_source_s():
    assert first_column(page("errors.md")) == error_codes()


def test_every_variable_that_the_source_reads_is_listed():
    own = re.compile(r'"((?:STRING|SFMD)_[A-Z_]+)')
    read = re.compile(r'\b(?:env|environ)\.get\("([A-Z_]+)"')
    found = {name for source in SOURCES for name in own.findall(source) + read.findall(source)}
    listed = re.findall(r"`\$?(\w+)`", page("environment.md") + page("sfmd.md"))
    assert found - INTERNAL_VARIABLES - USUAL_VARIABLES - set(listed) == set()


def test_every_listed_variable_is_in_the_source():
    texts = {node.value for node in NODES if isinstance(node, ast.Constant)}
    listed = first_column(page("environment.md"))
    assert "STRING_ROOT" in listed
    assert {name for name in listed if name not in texts} == set()

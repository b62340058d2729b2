"""How bash will treat the text at a place in a script: its quoting and its role."""

import re
from enum import Enum, auto

from tree_sitter import Node

from string_runtime.sfmd.shell_programs import STDIN, Role, roles
from string_runtime.sfmd.shell_syntax import (
    ancestors,
    command_words,
    is_heredoc,
    redirects,
    source,
    unquote,
    walk,
)

_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_ONE_WORD = ("variable_assignment", "herestring_redirect", "file_redirect", "test_command")
_COMPARISONS = (b"-eq", b"-ne", b"-lt", b"-le", b"-gt", b"-ge")
_ECHOES = (b"echo", b"printf", b"cat")
_NAME = re.compile(rb"[A-Za-z_]\w*")


class Quoting(Enum):
    BARE = auto()  # where several words may stand
    JOINED = auto()  # unquoted, where only one word fits
    DOUBLE = auto()
    SINGLE = auto()
    ANSI = auto()
    HEREDOC = auto()


def quoting_at(leaf: Node, position: int) -> Quoting:
    if leaf.type == "ansi_c_string":
        return Quoting.ANSI
    # The grammar takes a pattern for one token, quotes and all.
    in_pattern = leaf.type in ("regex", "extglob_pattern")
    open_quote = source(leaf)[: position - leaf.start_byte].count(b"'") % 2
    if leaf.type == "raw_string" or (in_pattern and open_quote):
        return Quoting.SINGLE
    for node in ancestors(leaf):
        if node.type == "string":
            return Quoting.DOUBLE
        if node.type in ("command", "array", "for_statement", *_SUBSTITUTIONS):
            break
        if node.type in (*_ONE_WORD, "case_statement"):
            return Quoting.JOINED
    return Quoting.BARE


class Roles:
    """The role of every place in one script, following values through its variables."""

    def __init__(self, root: Node) -> None:
        self.words: dict[Node, Role] = {}
        self._variables: dict[bytes, Role] = {}
        nodes = list(walk(root))
        for command in (node for node in nodes if node.type == "command"):
            self._read_command(command)
        # Backwards, so that in `A={a}; B=$A; $((B))` the role reaches `A`.
        for node in reversed(nodes):
            if node.type in ("variable_name", "word"):
                self._read_use(node)
            elif node.type == "declaration_command" and _declares_integers(node):
                self._variables |= dict.fromkeys(_NAME.findall(source(node)), Role.INTEGER)

    def at(self, leaf: Node) -> Role:
        inner = leaf
        for node in ancestors(leaf):
            role = self.words.get(node) or _by_syntax(node, inner)
            if node.type == "variable_assignment" and not role:
                role = self._variables.get(source(node.child_by_field_name("name")))
            elif node.type == "for_statement" and inner.type != "do_group" and not role:
                role = self._variables.get(source(node.child_by_field_name("variable")))
            if role:
                return role
            # What another program prints is that program's affair.
            if node.type == "command" and source(node.child_by_field_name("name")) not in _ECHOES:
                break
            if node.type == "file_redirect" and not is_heredoc(node):
                break
            inner = node
        return Role.DATA

    def _read_command(self, command: Node) -> None:
        words = command_words(command)
        found = roles([unquote(word).decode(errors="replace") for word in words])
        if found.pop(STDIN, None):
            self.words |= dict.fromkeys(_inputs(command), Role.CODE)
        self.words |= {words[index]: role for index, role in found.items()}

    def _read_use(self, node: Node) -> None:
        expanded = node.parent is not None and node.parent.type.endswith("expansion")
        if expanded and source(node.prev_sibling) == b"#":
            return
        role = self.at(node)
        if role is Role.INTEGER:
            self._variables |= dict.fromkeys(_NAME.findall(source(node)), role)
        elif role in (Role.CODE, Role.SHELL) and expanded:
            self._variables[source(node)] = Role.CODE


def _inputs(command: Node) -> list[Node]:
    """The text that the script itself feeds to a command."""
    found = [node for node in redirects(command) if is_heredoc(node) or b"<<<" in source(node)[:4]]
    pipeline, writer = command.parent, command.prev_named_sibling
    if pipeline and pipeline.type == "pipeline" and writer:
        echo = writer.child_by_field_name("body") or writer
        if source(echo.child_by_field_name("name")) == b"cat":
            found += _inputs(echo)
        elif source(echo.child_by_field_name("name")) in _ECHOES:
            found.append(echo)
    return found


def _declares_integers(declaration: Node) -> bool:
    return any(re.fullmatch(rb"-\w*i\w*", source(word)) for word in declaration.children)


def _by_syntax(node: Node, inner: Node) -> Role | None:
    """The role that `node` gives to its child `inner`."""
    operator = source(node.child_by_field_name("operator"))
    match node.type:
        case "arithmetic_expansion":
            return Role.INTEGER
        case "compound_statement" if source(node.child(0)) == b"((":
            return Role.INTEGER
        case "c_style_for_statement" if inner != node.child_by_field_name("body"):
            return Role.INTEGER
        case "binary_expression" if operator in _COMPARISONS:
            return Role.INTEGER
        case "subscript" if inner == node.child_by_field_name("index"):
            return Role.INTEGER
        case "expansion" if operator == b":" and inner != node.named_child(0):
            return Role.INTEGER
        case "expansion" if operator == b"!":
            return Role.CODE
        case "unary_expression" if operator == b"-v":
            return Role.CODE
        case "unset_command":
            return Role.CODE
        case "declaration_command" if source(node.child(0)) != b"export":
            return None if inner.type == "variable_assignment" else Role.CODE
    return None

"""What each kind of node in a syntax tree defines, language by language."""

import re
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from string_runtime.text.text import readable

if TYPE_CHECKING:
    from tree_sitter import Node


class SymbolKind(Enum):
    FUNCTION = auto()  # The values inside it are local, and are no symbols.
    SCOPE = auto()  # A class, a type or a module.
    VALUE = auto()


class Definition(NamedTuple):
    """`node` defines `name`. Its signature ends where its `body` starts."""

    name: str
    kind: SymbolKind
    node: "Node"
    body: "Node | None"


Rule = Callable[["Node", bytes], Iterator[Definition]]

# Functions that have no name of their own.
LAMBDAS = {
    "arrow_function",
    "function_expression",
    "generator_function",
    "func_literal",
    "closure_expression",
    "lambda",
    "lambda_expression",
    "static_initializer",
    "class_static_block",
}
_TYPE_ARGUMENTS = re.compile(r"<[^<>]*>|\[[^\[\]]*\]")
_DOTTED_NAME = re.compile(r"[\w$]+(?:\.[\w$]+)*")
_LONGEST_NAME = 300
_C_NAMES = {
    "identifier",
    "field_identifier",
    "type_identifier",
    "primitive_type",
    "qualified_identifier",
    "destructor_name",
    "operator_name",
    "operator_cast",
    "template_function",
}
_C_TYPES = ("struct_specifier", "union_specifier", "enum_specifier", "class_specifier")
_C_KEYWORDS = {"if", "else", "for", "while", "switch", "catch", "return"}


def _text(node: "Node | None", code: bytes) -> str:
    if node is None:
        return ""
    return readable(code[node.start_byte : min(node.end_byte, node.start_byte + _LONGEST_NAME)])


def _plain(name: str) -> str:
    """`ns::List<T>::add` as `ns.List.add`. An operator keeps its sign."""
    name, operator, sign = name.partition("operator")
    sign = "".join(sign.split())
    while _TYPE_ARGUMENTS.search(name):
        name = _TYPE_ARGUMENTS.sub("", name)
    if sign != "()":
        sign = sign.partition("(")[0]
    # After an error, the grammar may take the words before a name for a part of it.
    name = re.sub(r"\s*::\s*", ".", name + operator)
    return "".join(name.split()[-1:]).lstrip(".") + sign


def _named(kind: SymbolKind, field: str = "name", body: str = "body") -> Rule:
    """The rule for a node that has its name in a field."""

    def rule(node: "Node", code: bytes) -> Iterator[Definition]:
        name = _text(node.child_by_field_name(field), code).strip("'\"#")
        yield Definition(name.replace("::", "."), kind, node, node.child_by_field_name(body))

    return rule


_function = _named(SymbolKind.FUNCTION)
_scope = _named(SymbolKind.SCOPE)
_value = _named(SymbolKind.VALUE)


def _python_assignment(node: "Node", code: bytes) -> Iterator[Definition]:
    left = node.child_by_field_name("left")
    if left is None:
        return
    targets = left.named_children if left.type.endswith(("pattern", "pattern_list")) else [left]
    for target in targets:
        if target.type == "identifier":
            yield Definition(_text(target, code), SymbolKind.VALUE, node, None)


def _python_alias(node: "Node", code: bytes) -> Iterator[Definition]:
    yield Definition(
        _plain(_text(node.child_by_field_name("left"), code)), SymbolKind.VALUE, node, None
    )


def _script_binding(name_field: str, value_field: str = "value") -> Rule:
    """In JavaScript a name is a function or a class if the value that it is given is one."""

    def rule(node: "Node", code: bytes) -> Iterator[Definition]:
        name = _text(node.child_by_field_name(name_field), code).strip("'\"#")
        value = node.child_by_field_name(value_field)
        is_import = _text(value, code).startswith("require(")
        if is_import or not _DOTTED_NAME.fullmatch(name):
            return
        is_member = ".prototype." in name and not name.endswith(".constructor")
        name = name.replace(".prototype.", ".").removeprefix("this.")
        # In `a.get = a.header = function …` each name stands for the one function.
        while value and value.type == node.type == "assignment_expression":
            value = value.child_by_field_name("right")
        if value and value.type in LAMBDAS:
            yield Definition(name, SymbolKind.FUNCTION, node, value.child_by_field_name("body"))
        elif value and value.type == "class":
            yield Definition(name, SymbolKind.SCOPE, node, value.child_by_field_name("body"))
        elif node.type == "assignment_expression":
            is_long = code.find(b"\n", *node.byte_range) >= 0
            if is_member or is_long or name.startswith(("exports.", "module.exports")):
                yield Definition(name, SymbolKind.VALUE, node, None)
        elif node.type != "pair":
            yield Definition(name, SymbolKind.VALUE, node, None)

    return rule


def _script_function_value(node: "Node", code: bytes) -> Iterator[Definition]:
    """One that has only its own name, as in `getter("ip", function ip() {…})`."""
    if not node.child_by_field_name("name") or is_module_wrapper(node, code):
        return
    if node.parent and node.parent.type in ("arguments", "return_statement", "array"):
        yield from _function(node, code)


def is_module_wrapper(function: "Node", code: bytes) -> bool:
    """Whether it is called on the spot, or is given to such a function or to `define`.

    That is how JavaScript kept a file's names to itself before it had modules.
    """
    parent = function.parent
    if parent and parent.type == "arguments" and parent.parent:
        called = parent.parent.child_by_field_name("function")
        return _text(called, code) == "define" or _is_called_in_place(called)
    while parent and parent.type in ("parenthesized_expression", "member_expression"):
        parent = parent.parent
    return parent is not None and parent.type == "call_expression" and _is_statement(parent)


def _is_called_in_place(called: "Node | None") -> bool:
    return called is not None and called.type in ("function_expression", "parenthesized_expression")


def _is_statement(node: "Node") -> bool:
    parent = node.parent
    while parent and parent.type in ("parenthesized_expression", "unary_expression"):
        parent = parent.parent
    return parent is not None and parent.type == "expression_statement"


def _script_default(node: "Node", code: bytes) -> Iterator[Definition]:
    value = node.child_by_field_name("value")
    if value and value.type != "identifier":
        kind = SymbolKind.FUNCTION if value.type in LAMBDAS else SymbolKind.VALUE
        yield Definition("default", kind, node, value.child_by_field_name("body"))


def _go_method(node: "Node", code: bytes) -> Iterator[Definition]:
    receiver = _TYPE_ARGUMENTS.sub("", _text(node.child_by_field_name("receiver"), code))
    owner = re.findall(r"\w+", receiver)[-1:]
    name = ".".join([*owner, _text(node.child_by_field_name("name"), code)])
    yield Definition(name, SymbolKind.FUNCTION, node, node.child_by_field_name("body"))


def _go_values(node: "Node", code: bytes) -> Iterator[Definition]:
    for name in node.children_by_field_name("name"):
        if name.is_named and _text(name, code) != "_":
            yield Definition(_text(name, code), SymbolKind.VALUE, node, None)


def _rust_impl(node: "Node", code: bytes) -> Iterator[Definition]:
    """It goes by the name of its type, so that its functions are `Type.name`."""
    written = _text(node.child_by_field_name("type"), code)
    words = re.findall(r"\w+", written.partition("<")[0]) or ["impl"]
    yield Definition(words[-1], SymbolKind.SCOPE, node, node.child_by_field_name("body"))


def _java_fields(node: "Node", code: bytes) -> Iterator[Definition]:
    for each in node.children_by_field_name("declarator"):
        yield Definition(
            _text(each.child_by_field_name("name"), code), SymbolKind.VALUE, node, None
        )


def _c_declared(declarator: "Node | None", code: bytes) -> str:
    """The name at the heart of a declarator such as `*(*name)(int)`."""
    while declarator and declarator.type not in _C_NAMES:
        inner = declarator.child_by_field_name("declarator")
        if inner is None and declarator.named_children:
            inner = declarator.named_children[-1]
        declarator = inner
    return _plain(_text(declarator, code))


def _c_function(node: "Node", code: bytes) -> Iterator[Definition]:
    declarator = node.child_by_field_name("declarator")
    name = _c_declared(declarator, code)
    if name in _C_KEYWORDS:
        return
    # With a macro before its name, a class or a namespace reads as a function without parameters.
    kind = (
        SymbolKind.SCOPE if declarator and declarator.type == "identifier" else SymbolKind.FUNCTION
    )
    yield Definition(name, kind, node, node.child_by_field_name("body"))


def _c_declaration(node: "Node", code: bytes) -> Iterator[Definition]:
    """Variables, prototypes and typedefs. `typedef struct tag {…} name` defines both names."""
    declarators = node.children_by_field_name("declarator")
    names = [_c_declared(each, code) for each in declarators]
    declared_type = node.child_by_field_name("type")
    if declared_type and declared_type.type in _C_TYPES:
        for tag in _c_type(declared_type, code):
            if tag.name and tag.name not in names:
                yield tag._replace(node=node)
    for name, declarator in zip(names, declarators, strict=True):
        is_prototype = node.type == "declaration" and _has_parameters(declarator)
        yield Definition(
            name, SymbolKind.FUNCTION if is_prototype else SymbolKind.VALUE, node, None
        )


def _has_parameters(declarator: "Node | None") -> bool:
    while declarator and declarator.type in ("pointer_declarator", "reference_declarator"):
        declarator = declarator.named_children[-1]
    return declarator is not None and declarator.type in ("function_declarator", "operator_cast")


def _c_member(node: "Node", code: bytes) -> Iterator[Definition]:
    """A method that is only declared is a symbol, and a field is not."""
    declarator = node.child_by_field_name("declarator")
    if _has_parameters(declarator):
        yield Definition(_c_declared(declarator, code), SymbolKind.FUNCTION, node, None)


def _c_type(node: "Node", code: bytes) -> Iterator[Definition]:
    body = node.child_by_field_name("body")
    if body:
        name = _plain(_text(node.child_by_field_name("name"), code))
        yield Definition(name, SymbolKind.SCOPE, node, body)


def _shell_variable(node: "Node", code: bytes) -> Iterator[Definition]:
    """Only one that the script sets at its top level."""
    parent = node.parent
    if parent and parent.type == "declaration_command":
        parent = parent.parent
    if parent and parent.type == "program":
        yield from _value(node, code)


def _each(rule: Rule, node_types: str) -> dict[str, Rule]:
    return dict.fromkeys(node_types.split(), rule)


_SCRIPT = {
    **_each(_function, "function_declaration generator_function_declaration function_signature"),
    **_each(_function, "method_definition abstract_method_signature method_signature"),
    **_each(_scope, "class_declaration abstract_class_declaration interface_declaration"),
    **_each(_scope, "enum_declaration internal_module module"),
    **_each(_script_function_value, "function_expression generator_function"),
    "type_alias_declaration": _value,
    "variable_declarator": _script_binding("name"),
    "public_field_definition": _script_binding("name"),
    "field_definition": _script_binding("property"),
    "pair": _script_binding("key"),
    "assignment_expression": _script_binding("left", "right"),
    "export_statement": _script_default,
}
_C = {
    **dict.fromkeys(_C_TYPES, _c_type),
    **_each(_c_declaration, "declaration type_definition"),
    **_each(_value, "preproc_def alias_declaration concept_definition"),
    "preproc_function_def": _value,
    "function_definition": _c_function,
    "field_declaration": _c_member,
    "namespace_definition": _scope,
}

# Inside a function, nothing is defined without one of these words.
LOCAL_KEYWORDS = {
    "python": re.compile(rb"def|class"),
    "go": re.compile(rb"func|type|interface"),
    "rust": re.compile(rb"fn|struct|enum|union|trait|mod|impl"),
}

# By the grammar's package, and then by the type of node.
RULES: dict[str, dict[str, Rule]] = {
    "python": {
        "function_definition": _function,
        "class_definition": _scope,
        "assignment": _python_assignment,
        "type_alias_statement": _python_alias,
    },
    "javascript": _SCRIPT,
    "typescript": _SCRIPT,
    "go": {
        **_each(_function, "function_declaration method_elem"),
        **_each(_scope, "type_spec type_alias"),
        **_each(_go_values, "const_spec var_spec"),
        "method_declaration": _go_method,
    },
    "rust": {
        **_each(_function, "function_item function_signature_item"),
        **_each(_scope, "struct_item enum_item union_item trait_item mod_item"),
        **_each(_value, "const_item static_item type_item associated_type macro_definition"),
        "impl_item": _rust_impl,
    },
    "java": {
        **_each(_function, "method_declaration annotation_type_element_declaration"),
        **_each(_function, "constructor_declaration compact_constructor_declaration"),
        **_each(_scope, "class_declaration interface_declaration enum_declaration"),
        **_each(_scope, "record_declaration annotation_type_declaration"),
        **_each(_java_fields, "field_declaration constant_declaration"),
        "enum_constant": _value,
    },
    "c": _C,
    "cpp": _C,
    "bash": {"function_definition": _function, "variable_assignment": _shell_variable},
}

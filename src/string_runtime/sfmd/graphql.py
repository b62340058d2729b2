"""GraphQL inside a template, where `$id` is a variable, and `{id}` may select a field."""

import re

# The parameters that a `graphql:` action has beside the arguments of its fields.
SELECT, DOCUMENT, VARIABLES = "select", "query", "variables"
# Beside the pages of an app with such actions.
SCHEMA_FILE = "schema.graphql"

_GAP = r"(?:\s|\\[nrt]|%20|\+)*+"
_OPERATION = re.compile(
    rf"(?:\b|(?<=\\[nrt]))(?:query|mutation|subscription){_GAP}\w*+{_GAP}\({_GAP}\\?\$\w++{_GAP}:"
)
_DECLARED = re.compile(rf"\$(\w++){_GAP}:")
_END_OF_STRING = re.compile(r'(?:[^"\\]|\\.)*+', re.DOTALL)
_PART = re.compile(r"\\[\\${]|[()]|\$(?P<variable>\w+)|(?<=[\w)]) *\{(?P<field>\w+)\}")


def declared_variables(text: str) -> set[str]:
    """The names that `query($id: ID!)` and its like declare."""
    if "$" not in text or not (operation := _OPERATION.search(text)):
        return set()
    return set(_DECLARED.findall(text, operation.start()))


def with_plain_variables(template: str) -> str:
    """`template`, with nothing that belongs to a query in it left to be replaced."""
    pieces: list[str] = []
    position = 0
    while "$" in template and (operation := _OPERATION.search(template, position)):
        start, end = operation.start(), len(template)
        # In JSON the query ends with its string, and what follows may well name a secret.
        in_json = template.lstrip().startswith(("{", "["))
        if in_json and (inside := _END_OF_STRING.match(template, start)):
            end = inside.end()
        pieces += (template[position:start], _escaped(template[start:end]))
        position = end
    return "".join(pieces) + template[position:]


def _escaped(query: str) -> str:
    declared, depth = declared_variables(query), 0

    def escape(part: re.Match[str]) -> str:
        nonlocal depth
        depth += {"(": 1, ")": -1}.get(part[0], 0)
        if part["variable"] in declared:
            return f"\\{part[0]}"
        if part["field"] in declared and not depth:
            return part[0].replace("{", "\\{")
        return part[0]

    return _PART.sub(escape, query)

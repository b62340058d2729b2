from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from string_runtime.sfmd.action import Action, Credential, Parameter
from string_runtime.sfmd.action_writer import format_action, parameter_name
from string_runtime.sfmd.parse import parse

GET = "GET https://api.example/x\n"


def read(text):
    return parse(f"# App\n\n```act.a\n{text}\n```\n".encode())


def action(text):
    document = read(text)
    assert not document.errors
    return document.actions["a"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("n: number (optional, max:9)", Parameter("n", "number", maximum="9")),
        ("dry-run: boolean ", Parameter("dry-run", "boolean")),
        ("n: number = 5", Parameter("n", "number", default="5")),
        (
            'b, -B:   string (required) "a: (b) = c"',
            Parameter("b", "string", True, "a: (b) = c", alias="B"),
        ),
        (r'p: path "Say \"hi\"" = "C:\"', Parameter("p", "path", False, 'Say "hi"', "C:\\")),
        ('u: string (c | f | "a, b")', Parameter("u", choices=("c", "f", "a, b"))),
        ("ids: integer[] (min:1)", Parameter("ids", "integer[]", minimum="1")),
        ('c: string = "$CITY"', Parameter("c", default="$CITY", expands=True)),
        ("c: string = '$CITY'", Parameter("c", default="$CITY")),
        ('body: string "Text"', Parameter("body", description="Text")),
        ("timeout: number = 3", Parameter("timeout", "number", default="3")),
        ("description: string", Parameter("description")),
        ("k: string (in:header, as:X-Key)", Parameter("k", place="header", wire_name="X-Key")),
    ],
)
def test_parameter_lines(line, expected):
    assert action(f"{GET}  {line}").parameters == (expected,)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("n: numbr (requierd)", "Did you mean number?"),
        ("n: number (requierd)", "Did you mean required?"),
        ("n: number (required, optional)", "contradicts"),
        ("n: number (min:9, max:1)", "greater"),
        ("n: number (max:many)", "takes a number"),
        ('n: number "unclosed', "Cannot understand"),
        ("n number", "Cannot understand"),
        ("timeout: soon", "timeout: 30s"),
        ("description: Lists things", "description:"),
        ("auth: bearer TOKEN", "bearer $TOKEN"),
        ("n: string (in:stdin)", "for `CLI`"),
        ("ok: string", "Two parameters"),
    ],
)
def test_a_line_that_cannot_be_understood_disables_the_action(line, said):
    document = read(f"{GET}  ok: string\n  {line}")
    [error] = document.errors
    assert (error.line, error.action, dict(document.actions)) == (6, "a", {})
    assert said in error.describe("app.md")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("POSTS https://a.example", "Did you mean POST?"),
        ("GET", "needs a URL"),
        ('GET https://a.example -X "1"', "Cannot understand"),
        ('GET https://a.example -H "no colon"', "no header"),
        ("""POST https://a.example -d '{"a":}'""", "not JSON"),
        ("""POST https://a.example -d '{"a":"{a|fiel}"}'\n  a: path""", "Did you mean file?"),
        ("""POST https://a.example -d '{}'\n  body:\n    {}""", "two bodies"),
        ('CLI echo "open\n  a: string', "never ends"),
        ("CLI echo a\nstray words", "Cannot understand"),
        ("MCP two tools", "one tool"),
        ("HTTP CLI id", "not a method"),
    ],
)
def test_faulty_calls(text, said):
    assert said in read(text).errors[0].describe("app.md")


def test_settings_and_a_request_over_several_lines():
    found = action(
        "post https://api.example/x \\\n  -H 'A: 1'\n  -H \"B: $KEY\"\n"
        '  description: "Adds one"\n  timeout: 2m\n  read-only\n  # a remark\n'
        "  auth: header X-Id $ID and query key $KEY\n  auth: none\n\n"
        '  body:\n    {\n      "a": {a}\n    }\n  a: integer'
    )
    way = (Credential("header", ("ID",), "X-Id"), Credential("query", ("KEY",), "key"))
    assert (found.verb, found.headers) == ("POST", (("A", "1"), ("B", "$KEY")))
    assert (found.description, found.timeout, found.read_only) == ("Adds one", 120, True)
    assert (found.body, found.auth) == ('{\n  "a": {a}\n}', (way, ()))
    assert found.dollar_names == {"ID", "KEY"}


@pytest.mark.parametrize(
    ("head", "command"),
    [
        ("CLI ", 'python3 -c "\ntry: pass\nexcept: pass\n" {a}'),
        ("CLI ", "cat <<END\n  b: string\nEND"),
        ("CLI ", "echo one \\\n  {a}"),
        ("CLI\n", "cd /\nfor f in *; do\n  echo {a}\ndone"),
    ],
)
def test_commands_over_several_lines(head, command):
    found = action(f"{head}{command}\n  a: string")
    assert (found.target, found.parameters) == (command, (Parameter("a"),))


def test_line_ends_change_nothing():
    text = b"```act.a\nPOST https://a.example\n  n: number (max:9) = 5 \n  body:\n    [{n}]\n```\n"
    assert parse(text.replace(b"\n", b"\r\n")).actions == parse(text).actions != {}


def test_the_public_apps_have_the_expected_counts(corpus):
    rows = (corpus / "apps/EXPECTED.tsv").read_text(encoding="utf-8").splitlines()[1:]
    for name, actions, parameters in (row.split("\t") for row in rows):
        found = parse((corpus / "apps" / name).read_bytes()).actions.values()
        counts = len(found), sum(len(each.parameters) for each in found)
        assert counts == (int(actions), int(parameters)), name


HARD = st.lists(
    st.sampled_from([*"\"'\\\n\r\t|,()=#` ", "$KEY", "{x}", "```act.b", "\\u0041", "and"])
    | st.text(max_size=3),
    max_size=6,
).map("".join)


@settings(max_examples=300)
@given(st.lists(HARD, min_size=6, max_size=6), st.sampled_from(["GET", "COPY", "MCP"]))
def test_what_is_written_parses_back(texts, verb):
    about, default, raw, shape, *choices = texts
    parameters = (
        Parameter(parameter_name(raw, {"c"}), "string", True, about, default, wire_name=raw),
        Parameter("c", "string[]", choices=tuple(choices), shape=shape, see=about),
    )
    written = Action("a", verb, raw or "tool", parameters, about, 0.5, line=2)
    if verb != "MCP":
        grant = Credential("oauth", ("ID", "SECRET"), "https://a.example/t", tuple(choices))
        written = replace(written, target="https://a.example", auth=((grant,), ()))
    document = parse(format_action(written).encode())
    assert dict(document.actions) == {"a": written}
    assert document.actions["a"].dollar_names <= {"ID", "SECRET"}

import json

import pytest

FENCE = """POST URL/x
  verbose, -v: boolean
  name, -n: string
  limit, -l: integer (min:-5, max:9)
  width: number
  tags: string[]
  ids: integer[]
  meta: object
  sort: string (asc|desc)
  dry_run, -d: boolean"""


@pytest.mark.parametrize(
    ("args", "sent"),
    [
        ("--verbose a.txt", {"verbose": True, "name": "a.txt"}),
        ("a.txt -5", {"name": "a.txt", "limit": -5}),
        ("--width -2 --name ''", {"width": -2, "name": ""}),
        ("--width .5 -l007", {"width": 0.5, "limit": 7}),
        ("--name=--y --no-verbose", {"name": "--y", "verbose": False}),
        ('--name "--depth 3" --verbose false', {"name": "--depth 3", "verbose": False}),
        ("-vd -- --help", {"verbose": True, "dry_run": True, "name": "--help"}),
        ("--dry-run '--help'", {"dry_run": True, "name": "--help"}),
        ("O'Brien", {"name": "O'Brien"}),
        ("'two\nlines'", {"name": "two\nlines"}),
        (r"'\$HOME costs $5 {unset} @kim'", {"name": "$HOME costs $5 {unset} @kim"}),
        (r'"\$5"', {"name": "$5"}),
        (r"\@post-1", {"name": "@post-1"}),
        ("--name n --tags a b -v --tags c", {"name": "n", "tags": [*"abc"], "verbose": True}),
        ("--ids 1 -2 --name n", {"ids": [1, -2], "name": "n"}),
        ("--ids 1 2 n", {"ids": [1, 2], "name": "n"}),
        ("--tags a -- n", {"tags": ["a"], "name": "n"}),
        ('--tags ["a"] n', {"tags": ["a"], "name": "n"}),
        ("--tags a,b --tags c --ids 1,2", {"tags": ["a,b", "c"], "ids": [1, 2]}),
        ('--tags ["a b", "c"] --meta {"k": [1]}', {"tags": ["a b", "c"], "meta": {"k": [1]}}),
        ('{"name": "O\'B $X {v}", "limit": 3}', {"name": "O'B $X {v}", "limit": 3}),
        ('{"name": null}', {"name": None}),
        ("""'{"other": 1}'""", {"name": '{"other": 1}'}),
    ],
)
async def test_arguments(call, server, args, sent):
    reply = await (await call(FENCE))(args)
    assert reply.ok, reply.content
    assert json.loads(server.requests[0].body) == sent


async def test_refusals_come_before_any_request(call, server):
    run = await call(FENCE)
    refused = {
        "--lmit 5": "Did you mean --limit?",
        "-limit 5": "Did you mean --limit?",
        "--limit 10": "at most 9",
        "--limit 1.5": "takes an integer",
        "--width 1,2": "takes a number",
        "--width nan": "takes a number",
        "--verbose=perhaps": "true or false",
        "--sort acs": "asc|desc",
        "--meta [1]": "a JSON object",
        "--meta '{\"a\":'": "takes JSON",
        "--name": "needs a value",
        "--name --verbose": "--name=--verbose",
        "--name $HOME": r"\$HOME",
        "--name @post-9": "No shortcut",
        "--name '[secret:KEY]'": "stored secret",
        '{"nme": "x"}': "Did you mean name?",
        '{"name": }': "not one JSON object",
        '--name "open': "Unclosed quote",
    }
    for args, said in refused.items():
        reply = await run(args)
        assert not reply.ok, args
        assert said in reply.content
    assert server.requests == []


async def test_an_object_that_names_no_parameter_is_the_first_json_value(call, server):
    await (await call("POST URL/x\n  filter: object"))('{"a": 1}')
    assert server.requests[0].body == b'{"filter":{"a":1}}'


async def test_words_after_a_list_flag(call, server):
    run = await call("POST URL/x\n  out: string\n  pdfs: string[] (required)")
    await run("--pdfs a b")
    run = await call("POST URL/x\n  q: string (required)\n  tags: string[]")
    await run("--tags a b")
    await run("c --tags a b")
    assert "Put --tags or --q before 'b'." in (await run("--tags a b c")).content
    assert [json.loads(each.body) for each in server.requests] == [
        {"pdfs": ["a", "b"]},
        {"q": "b", "tags": ["a"]},
        {"q": "c", "tags": ["a", "b"]},
    ]
    run = await call("POST URL/x\n  q: string\n  tags: string[]")
    assert "Put --tags or --q before 'b'." in (await run("--tags a b")).content


async def test_missing_and_surplus_values(call):
    run = await call('GET URL/x\n  q: string (required) "Words"')
    assert (await run()).content == (
        "ERROR(INVALID_PAYLOAD): Missing --q.\n--q <string> (required) Words\n"
        "next: /tool:demo.a --help"
    )
    assert "Quote a value that has spaces" in (await run("two words")).content


async def test_a_file_gives_its_text_as_it_is(agent, call, server):
    run = await call(FENCE)
    agent.write("note.txt", "$HOME `id` @post-1\r\n")
    agent.write("bytes.bin", b"\xff")
    await run("--name-file note.txt")
    assert json.loads(server.requests[0].body) == {"name": "$HOME `id` @post-1\r\n"}
    assert "not both" in (await run("--name x --name-file note.txt")).content
    assert "not UTF-8" in (await run("--name-file bytes.bin")).content


async def test_a_variable_is_inserted_once_and_stays_text(agent, call, server):
    run = await call(FENCE, "```act.a.response\n{v} = {Response.body.v}\n```\n")
    server.route("/x", {"v": '","admin":"{v} $KEY'})
    await run()
    await run(r"""--name "{v} \{v}" --meta {"k":"{v}"}""")
    text = '","admin":"{v} $KEY'
    assert json.loads(server.requests[1].body) == {"name": text + " {v}", "meta": {"k": text}}


async def test_tuples(call, server):
    template = "```act.a.response\n{@row} = ({Response.body.x}, 7)\n```\n"
    run = await call("GET URL/{row[0]}/{row[1]}\n  row: tuple\n  q: string", template)
    server.route("*", {"x": "Doe, J"})
    await run("a,b")
    await run("@row")
    assert [each.path for each in server.requests] == ["/a/b", "/Doe%2C%20J/7"]
    assert "not a tuple of 2" in (await run("a,b --q @row")).content


async def test_defaults(agent, call, server):
    run = await call("GET URL/x\n  a: string = \"$CITY\"\n  b: string = '$CITY {a}'")
    assert "Set it, or give --a" in (await run()).content
    await agent.ok("/set $CITY = Oslo", "app:demo")
    await run()
    assert server.requests[0].path == "/x?a=Oslo&b=%24CITY+%7Ba%7D"


async def test_undeclared_words_reach_only_a_command_that_asks(call):
    run = await call("CLI printf '<%s>' $ARGS")
    assert (await run("--any 'a b' -x")).content.startswith("<--any><a b><-x>")


async def test_help(call):
    run = await call(
        "GET URL/{id}\n  description: 'Finds one.\\nSlowly.'\n"
        '  id, -i: integer (required, min:1) "Which"\n'
        "  sort: string (asc|desc) 'Order\\nOf names.' = asc\n  tags: string[]"
    )
    assert (await run("--help")).content == (
        "/tool:demo.a — Finds one.\n-i, --id <integer 1..> (required) Which\n"
        "--sort <asc|desc> (default asc) Order\n--tags <string[]>\n"
        "More: --help NAME, --help all\nnext: /tool:demo.a --id <integer>"
    )
    assert "Order\nOf names." in (await run("--help sort")).content
    assert "Slowly." in (await run("--help all")).content
    assert (await run("3 -h")).content == (await run("--help")).content

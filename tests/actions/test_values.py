"""Words that could be misread get their evident meaning, or are refused before any request."""

import json

import pytest

FENCE = """POST URL/x
  title: string
  text: string
  id: integer
  note: string (nullable)
  q: string"""


@pytest.mark.parametrize(
    ("args", "sent"),
    [
        ("--note null --text null", {"note": None, "text": "null"}),
        ('--note "null"', {"note": "null"}),
        ("--note='null'", {"note": "null"}),
        ('text="a b" id=3 title=x=y', {"text": "a b", "id": 3, "title": "x=y"}),
        ("'text=x' --q id=3", {"title": "text=x", "q": "id=3"}),
        ("E=mc2", {"title": "E=mc2"}),
        ('--text "hello" world', {"text": "hello", "title": "world"}),
        ("--id 15 Hello", {"id": 15, "title": "Hello"}),
        ("--id 15 --id 15", {"id": 15}),
        ("--q '{customers{v}}' --text {v}", {"q": "{customers{v}}", "text": "5"}),
        ("--q='$(cat f) $HOME' --text '@out'", {"q": "$(cat f) $HOME", "text": "@out"}),
        (r'--text "\$(cat f) $(CC) ${x}"', {"text": "$(cat f) $(CC) ${x}"}),
        ('--q "query($id: ID) {a(id: $id)}"', {"q": "query($id: ID) {a(id: $id)}"}),
        ('--q "stars > 100"', {"q": "stars > 100"}),
    ],
)
async def test_evident_meanings(agent, call, server, args, sent):
    run = await call(FENCE)
    await agent.ok('/set {v} = "5"', "app:demo")
    reply = await run(args)
    assert reply.ok, reply.content
    assert json.loads(server.requests[0].body) == sent


async def test_doubtful_words_are_refused(agent, call, server):
    run = await call(FENCE)
    refused = {
        "titel=x": "Did you mean title?",
        "--text hello world": "part of --text, quote",
        "title=hello world": "part of --title, quote",
        "--id 15 --id 26": "takes one value",
        "--id 15 26": "takes one value",
        "text: hello": "Write --text VALUE",
        '--text "$(cat f)"': "-file PATH",
        '--text "`cat f`"': "-file PATH",
        '--text "${HOME}/a"': "not expanded",
        '--text "@out"': "without quotes",
        "--q stars > 100": "quote the whole value",
        "--q created > 2024-01-01": "quote the whole value",
        "--q created > yesterday": "quote the whole value",
        "--q stars >100": "part of --q",
        "--q stars > 100 --id 1": "part of --q",
        "> $HOME/a": "no variable is expanded",
    }
    for args, said in refused.items():
        reply = await run(args)
        assert not reply.ok, args
        assert said in reply.content
    assert server.requests == []
    assert [path.name for path in agent.workspace.iterdir()] == ["demo"]


async def test_help_shows_what_may_be_null(call):
    assert "--note <string> (or null)" in (await (await call(FENCE))("--help")).content

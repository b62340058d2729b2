import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from string_runtime.actions.signature import signature
from string_runtime.sfmd.action import Action

ISSUES = {
    "listIssues": ("GET", "List the issues of a repository"),
    "createIssue": ("POST", "Create an issue"),
    "deleteIssue": ("DELETE", "Delete an issue"),
    "getUserAvatar": ("GET", ""),
}


def actions(declared, host="api.example"):
    return "".join(
        f'```act.{name}\n{verb} https://{host}/v1\n  description: "{about}"\n'
        '  page_size: integer "Rows a page"\n```\n'
        for name, (verb, about) in declared.items()
    )


async def rows(agent, words, /, **caller):
    lines = (await agent.ok(f"/find {words}", **caller)).splitlines()
    heads = (re.split(r"\(| — ", line)[0] for line in lines)
    return [head for head in heads if re.match(r"/|\w+\.\w+$", head)]


@pytest.fixture
async def trackers(agent):
    await agent.install("forge", actions(ISSUES), "description: Code hosting\n")
    await agent.install("desk", actions(ISSUES, "api.helpwell.example"), "description: Support\n")


@pytest.mark.parametrize(
    ("words", "first"),
    [
        ("forge delete issue", "forge.deleteIssue"),
        ("DESK deleting Issues", "desk.deleteIssue"),
        ("Get rid of that ticket in Forge, please.", "forge.deleteIssue"),
        ("helpwell new issue", "desk.createIssue"),
        ("code hosting user avatar", "forge.getUserAvatar"),
        ("forge", "/open app:forge"),
        ("undo my edit", "/undo"),
    ],
)
async def test_the_best_row_comes_first(agent, trackers, words, first):
    assert (await rows(agent, words))[0].startswith(first)


async def test_many_equal_matches_make_a_short_reply(agent):
    await agent.install(
        "big", actions({f"get{n}": ("GET", "Get a thing " * 30) for n in range(90)})
    )
    content = await agent.ok("/find thing")
    assert len(await rows(agent, "thing")) == 10
    assert "More in big: get" in content and len(content) < 1300


async def test_an_undescribed_action_is_summarised_by_its_page(agent):
    page = "- `/act.a --x N` — Polish brass\n\n```act.a\nCLI true\n```\n"
    await agent.install("ship", page + "## Coil ropes\n\n```act.b\nCLI true\n```\n")
    assert "ship.a()  # Polish brass" in await agent.ok("/find brass")
    assert "ship.b()  # Coil ropes" in await agent.ok("/find rope")


@pytest.mark.parametrize(
    "words", ['"', "a OR", "NEAR(x y)", "issue* -x ^y", "§1", "の", "x " * 9000]
)
async def test_words_are_never_query_syntax(agent, trackers, words):
    assert (await agent(f"/find {words}")).code != "INTERNAL_ERROR"


async def test_accents_and_unspaced_scripts_are_found(agent):
    await agent.install(
        "w", actions({"a": ("GET", "Résumé upload"), "b": ("GET", "天気予報を取得")})
    )
    assert (await rows(agent, "resume"))[0] == "w.a"
    assert await rows(agent, "予報") == ["w.b"]


async def test_words_and_a_url_search_that_site(agent, trackers, server):
    await agent(f"/find forge issue {server.url}/")
    assert server.requests


async def test_an_agent_finds_only_its_own_apps(agent, trackers):
    assert await rows(agent, "forge avatar", agent="other") == []


async def test_the_app_hub_stays_small_and_holds_the_whole_list(agent):
    assert "weather" in await agent.ok("/open app")
    for number in range(120):
        agent.write(
            f"all/{number}/SKILL.md", f"---\nname: skill-{number:03}\ndescription: S\n---\n"
        )
    await agent.ok("/install all")
    hub = await agent.ok("/open app")
    assert hub.startswith("120 apps") and len(hub) < 1400 and "skill-119" not in hub
    assert "@out-1" in hub
    assert "skill-119 — S" in await agent.ok("/open @out-1 | grep 119")


async def test_a_bundled_app_installs_by_name_unless_a_path_has_it(agent, page):
    assert (await agent.ok("/install weather")).startswith("Installed app:weather")
    agent.write("git/string.md", page())
    assert (await agent.ok("/install git")).startswith("Installed app:tides")


async def test_replacing_and_removing_apps_leaves_no_trace_in_the_ranking(agent, trackers):
    def counts():
        return agent.runtime.services.database.execute("SELECT * FROM term_counts").fetchall()

    before = counts()
    await agent.install("extra", actions({"polish": ("PUT", "Polish an issue")}))
    await agent.ok("/install forge")
    await agent.ok("/uninstall extra")
    assert counts() == before


async def test_an_app_that_is_named_outranks_a_verb_however_large_it_is(agent):
    many = {f"get{n}": ("GET", "Get a forge thing") for n in range(300)}
    await agent.install("forge", actions(many | {"shut": ("PUT", "Edit or close an open issue")}))
    assert (await rows(agent, "forge close"))[0] == "forge.shut"


def record(**fields):
    return {"type": "object", "properties": fields}


def operation(name, gives=None, takes=None, **query):
    def content(schema):
        return {"content": {"application/json": {"schema": schema}}}

    parameters = [{"name": key, "in": "query", "schema": each} for key, each in query.items()]
    described = {"operationId": name, "parameters": parameters}
    if takes:
        described["requestBody"] = content(takes)
    return described | {"responses": {"200": content(gives or {})}}


TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
PARCEL = {"$ref": "#/components/schemas/Parcel"}
PARCELS = {"type": "array", "items": PARCEL}
STATE = {"type": "string", "enum": ["open", "delivered"]}
CENTS = {"type": "integer", "description": "The price in cents."}
RUN_FILTER = record(runs=record(state=record(any_=TEXT), name=record(like_=TEXT)), offset=NUMBER)
SHOP = {
    "/parcels/{id}/notes": {"get": operation("list-parcel-notes")},
    "/parcels/{id}/refund": {"post": operation("refund", takes=record(amount=CENTS))},
    "/parcels/{id}": {"get": operation("show", PARCEL), "patch": operation("amend")},
    "/parcels": {
        "get": operation("browse", record(data=PARCELS, total=NUMBER), state=STATE, page=NUMBER),
        "post": operation("send", takes=record(**{"from": TEXT})),
    },
    "/depots": {"get": operation("depots", record(data=PARCELS, region=TEXT))},
    "/depots/{id}": {"put": operation("move"), "get": operation("depot")},
    "/runs/{id}/logs": {"get": operation("list_run_logs")},
    "/runs/filter": {"post": operation("read_runs", takes=RUN_FILTER)},
    "/runs/{id}": {"patch": operation("steer")},
}
PARCEL_FIELDS = "{id, price: cents, carrier{name}}"


@pytest.fixture
async def shop(agent, server):
    schemas = {"Parcel": record(id=NUMBER, price=CENTS, carrier=record(name=TEXT))}
    description = {
        "openapi": "3.0.0",
        "info": {"title": "Shop"},
        "servers": [{"url": f"{server.url}/api/v1"}],
        "paths": SHOP,
        "components": {"schemas": schemas},
    }
    agent.write("shop.json", json.dumps(description))
    await agent.ok("/install shop.json --as my-shop")


@pytest.mark.parametrize(
    ("words", "first"),
    [
        ("list parcels", f"browse(state?: open|delivered) -> [{PARCEL_FIELDS}]"),
        ("parcels", f"browse(state?: open|delivered) -> [{PARCEL_FIELDS}]"),
        ("list depots", f"depots() -> {{data[{PARCEL_FIELDS}], region}}"),
        ("create parcel", "send(from_?)"),
        ("close parcel", "amend(id)"),
        ("refund parcel", "refund(id, amount?: cents)"),
        ("list runs", "read_runs(runs?: {state{any_}, name{like_}})"),
        ("GET /parcels/7?x=1", f"show(id) -> {PARCEL_FIELDS}"),
        ("PATCH /api/v1/parcels/{parcel}", "amend(id)"),
        ("/parcels/7/notes", "list_parcel_notes(id)"),
    ],
)
async def test_the_plain_action_comes_first_with_all_that_a_call_needs(agent, shop, words, first):
    assert (await agent.ok(f"/find my-shop {words}")).splitlines()[0] == f"my_shop.{first}"


async def test_each_of_several_searches_is_answered_once(agent, shop, trackers):
    found = await rows(agent, "my-shop list parcels, refund, parcels, forge delete issue, avatar")
    wanted = ["my_shop.browse", "my_shop.refund", "forge.deleteIssue", "forge.getUserAvatar"]
    assert [row for row in found if row in wanted] == wanted
    assert not any(row.startswith("desk") for row in found)
    assert "Nothing matches 'zebra'." in await agent.ok("/find refund, zebra")
    assert "Only the first 12" in await agent.ok("/find " + "refund, " * 13)


async def test_a_list_of_nouns_gets_the_plain_actions_of_each(agent, shop):
    found = await rows(agent, "my-shop parcels list depots runs edit")
    plain = ("browse", "amend", "depots", "move", "read_runs", "steer")
    assert {f"my_shop.{name}" for name in plain} <= set(found)


async def test_a_small_app_is_shown_whole(agent, shop):
    assert len(await rows(agent, "my_shop")) == 1 + sum(map(len, SHOP.values()))


async def test_a_signature_is_called_as_it_is_spelled(agent, shop, server):
    await agent("/tool:my_shop.list_parcel_notes --id 7")
    await agent("/tool:my_shop.send --from_ Brest")
    notes, sent = server.requests
    assert notes.path == "/api/v1/parcels/7/notes"
    assert json.loads(sent.body) == {"from": "Brest"}


async def test_an_author_says_what_comes_back(agent):
    fence = (
        "```act.level\nCLI true\n  at: object\n  # keys: {port}\n  # returns: [{height: m}]\n```"
    )
    await agent.install("tides", fence)
    assert "tides.level(at?: {port}) -> [{height: m}]" in await agent.ok("/find level")


async def test_a_swagger_response_is_sketched_however_it_loops(agent):
    node = record(name=TEXT, parent={"$ref": "#/definitions/Node"})
    description = {
        "swagger": "2.0",
        "info": {"title": "Tree"},
        "paths": {"/root": {"get": {"responses": {"200": {"$ref": "#/responses/One"}}}}},
        "responses": {"One": {"schema": {"$ref": "#/definitions/Node"}}},
        "definitions": {"Node": node},
    }
    agent.write("tree.json", json.dumps(description))
    await agent.ok("/install tree.json")
    assert "get_root() -> {name, parent{name, parent{…}}}" in await agent.ok("/find tree root")


@given(st.text("[]{},:ab …", max_size=40))
def test_any_text_reads_as_a_sketch(text):
    action = Action("get", "GET", "https://api.example/", returns=text)
    assert signature("app", action, whole=True).startswith("app.get()")

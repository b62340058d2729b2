import json
import re
from email import message_from_bytes
from random import Random

import pytest
import yaml

from string_runtime.packages.importers import schemas

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
STRINGS = {"type": "array", "items": STRING}


def record(*required, **properties):
    return {"type": "object", "required": list(required), "properties": properties}


def posting(schema, media="application/json", **more):
    body = {"required": True, "content": {media: {"schema": schema}}}
    return {"/x": {"post": {"operationId": "a", "requestBody": body, **more}}}


def getting(*parameters, path="/x"):
    return {path: {"get": {"operationId": "a", "parameters": list(parameters)}}}


def query(name, schema=STRING, **more):
    return {"name": name, "in": "query", "schema": schema, **more}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


@pytest.fixture
def api(agent, server):
    """Installs a description as `api`, aimed at the server, and gives what runs its actions."""
    server.route("*", {})

    async def install(paths, schemas=None, **top):
        version = {} if "swagger" in top else {"openapi": "3.1.0"}
        components = {"schemas": schemas or {}, "securitySchemes": top.pop("schemes", {})}
        spec = {**version, "info": {"title": "T"}, "paths": paths, "components": components}
        agent.write("api.json", json.dumps(spec | top))
        install.reply = await agent.ok(f"/install api.json --as api --base-url {server.url}")
        return lambda args="", id="a": agent(f"/tool:api.{id} {args}")

    return install


async def test_query_styles(api, server):
    run = await api(
        getting(
            query("size", STRINGS, explode=False),
            query("bay", STRINGS, style="pipeDelimited"),
            query("tag", STRINGS),
            query("price", record(max=INTEGER), style="deepObject"),
            query("page[n]", INTEGER | {"default": 3}),
            {"name": "f", "in": "query", "content": {"application/json": {"schema": STRINGS}}},
        )
    )
    await run('--size s --size m --bay ["4","5"] --tag x --tag y --price {"max":9}')
    await run("--page_n 2 --f a")
    assert [each.path for each in server.requests] == [
        "/x?size=s,m&bay=4|5&tag=x&tag=y&price[max]=9",
        "/x?page[n]=2&f=%5B%22a%22%5D",
    ]


async def test_one_name_in_every_place(api, server):
    places = [
        {"name": "id", "in": place, "schema": STRING} for place in ("query", "header", "cookie")
    ]
    paths = {"/$KEY/{id}": posting(record(id=STRING), parameters=places)["/x"]}
    await (await api(paths))("p --query_id q --header_id h --cookie_id c --body_id b")
    [request] = server.requests
    assert (request.path, request.body) == ("/$KEY/p?id=q", b'{"id":"b"}')
    assert (request.headers["id"], request.headers["Cookie"]) == ("h", "id=c")


async def test_forms(api, server):
    items = {"type": "array", "items": record(price=STRING)}
    run = await api(posting(record(note=STRING, items=items), "application/x-www-form-urlencoded"))
    await run("""--note 'a b&c' --items '[{"price":"p1"}]'""")
    assert server.requests[0].body == b"note=a+b%26c&items[0][price]=p1"


async def test_multipart_and_raw_bodies(agent, api, server):
    agent.write("data.bin", b"\x00\xff\n")
    binary = STRING | {"format": "binary"}
    await (await api(posting(record("doc", doc=binary), "multipart/form-data")))("data.bin")
    await (await api(posting(binary, "application/pdf")))("data.bin")
    await (await api(posting(STRINGS)))("a b")
    parts, raw, array = server.requests
    head = f"Content-Type: {parts.headers['Content-Type']}\r\n\r\n".encode()
    [part] = message_from_bytes(head + parts.body).get_payload()
    assert (part.get_filename(), part.get_payload(decode=True)) == ("data.bin", b"\x00\xff\n")
    assert (raw.body, raw.headers["Content-Type"]) == (b"\x00\xff\n", "application/pdf")
    assert array.body == b'["a","b"]'


async def test_all_of_parts_are_merged(api):
    base = record("name", "id", name=STRING, id=INTEGER | {"readOnly": True})
    schema = {"allOf": [ref("Base"), record("age", age=INTEGER | {"minimum": 0})]}
    help = (await (await api(posting(schema), {"Base": base}))("--help")).content
    assert help.splitlines()[1:3] == [
        "--name <string> (required)",
        "--age <integer 0..> (required)",
    ]
    assert "--id" not in help


async def test_variants_share_flags_and_help_says_what_each_needs(api, server):
    cat = record("kind", "lives", kind={"const": "cat"}, lives=INTEGER)
    dog = record("kind", "bark", kind={"const": "dog"}, bark=STRING)
    run = await api(posting({"oneOf": [cat, dog]}))
    assert "Needs --kind cat --lives | --kind dog --bark" in (await run("--help")).content
    await run("dog --bark woof")
    assert json.loads(server.requests[0].body) == {"kind": "dog", "bark": "woof"}


async def test_help_says_more_than_that_a_value_is_required(api):
    run = await api(getting(query("q", required=True, description="Required. The queue.")))
    assert "--q <string> (required) The queue" in (await run("--help")).content


async def test_variants_that_require_nothing(api, server):
    paths = posting({"oneOf": [record(kind={"const": "a"}), record(kind={"const": "b"})]})
    run = await api(paths)
    assert "Needs --kind a | --kind b" in (await run("--help")).content
    del paths["/x"]["post"]["requestBody"]["required"]
    await (await api(paths))()
    assert server.requests[0].body == b""


@pytest.mark.parametrize(
    ("path", "schema", "other", "sent"),
    [
        ("/v1/{name}:run", STRING, "$.xgafv", "/v1/jobs/7:run"),
        ("/v1/{name=jobs/*}", STRING, "q", "/v1/jobs/7"),
        ("/x/{name}", STRING | {"pattern": "^jobs/[^/]+$"}, "q", "/x/jobs/7"),
        ("/v1/files/{name}", STRING, "$.xgafv", "/v1/files/jobs%2F7"),
        ("/v1/{name}", STRING, "q", "/v1/jobs%2F7"),
    ],
)
async def test_only_a_resource_name_keeps_its_slashes(api, server, path, schema, other, sent):
    name = {"name": "name", "in": "path", "schema": schema}
    run = await api(getting(name, query(other), path=path))
    assert f"{server.url}{sent}\n" in (await run("--name jobs/7 --dry-run")).content


@pytest.mark.parametrize(
    ("title", "url", "name"),
    [
        ("API Endpoints", "https://dash.shop.example/v1", "shop"),
        ("Public API Version 2", "https://api.shop.co.uk:8443", "shop"),
        ("Public API", "http://127.0.0.1:8000", "public"),
        ("Pet Events", "https://shop.example", "pet-events"),
    ],
)
async def test_a_title_that_says_nothing_gives_way_to_the_domain(agent, title, url, name):
    spec = {"openapi": "3.0.3", "info": {"title": title}, "servers": [{"url": url}]}
    agent.write("api.json", json.dumps(spec | {"paths": getting()}))
    assert f"Installed app:{name} " in await agent.ok("/install api.json")


async def test_a_schema_that_refers_to_itself(agent, api, server):
    leaf = STRING | {"description": "Deep down"}
    node = record("name", name=leaf, children={"type": "array", "items": ref("Node")})
    schemas = {"Node": node, "Loop": {"allOf": [ref("Loop")]}, "Self": ref("Self")}
    run = await api(
        posting(record("tree", tree=ref("Node"), a=ref("Loop"), b=ref("Self"))), schemas
    )
    help = (await run("--help")).content
    assert "--tree <{name:string,…}> (required)" in help
    assert "Deep down" not in help
    assert "Deep down" in await agent.ok(re.search(r"/open \S+", help)[0])
    body = {"tree": {"name": "$A {b}", "children": [{"name": "c", "children": [], "x": None}]}}
    await run(json.dumps(body))
    assert json.loads(server.requests[0].body) == body


async def test_an_optional_body_and_open_objects(api, server):
    paths = posting(record("n", n=INTEGER) | {"additionalProperties": True})
    paths["/x"]["post"]["requestBody"]["required"] = False
    run = await api(paths)
    await run()
    await run('--n 1 --more {"z":2}')
    assert [each.body for each in server.requests] == [b"", b'{"z":2,"n":1}']


async def test_global_security_with_one_open_operation(agent, api, server):
    paths = getting() | {"/open": {"get": {"security": []}}}
    schemes = {"jwt": {"type": "http", "scheme": "Bearer"}}
    run = await api(paths, schemes=schemes, security=[{"jwt": []}])
    assert ((await run()).code, server.requests) == ("ENV_REQUIRED", [])
    await agent.ok("/set $TOKEN = swordfish", "app:api")
    await run()
    await run(id="get_open")
    assert [each.headers["Authorization"] for each in server.requests] == ["Bearer swordfish", None]


async def test_keys_and_client_credentials(agent, api, server):
    flows = {"clientCredentials": {"tokenUrl": "/token"}}
    schemes = {"k": {"type": "apiKey", "in": "query", "name": "key"}}
    schemes["o"] = {"type": "oauth2", "flows": flows}
    paths = getting(query("key", required=True))
    run = await api(paths, schemes=schemes, security=[{"k": [], "o": ["read"]}])
    server.route("/token", {"access_token": "issued"})
    for name in ("API_KEY", "CLIENT_ID", "CLIENT_SECRET"):
        await agent.ok(f"/set ${name} = {name.lower()}", "app:api")
    await run()
    grant, request = server.requests
    assert grant.body == b"grant_type=client_credentials&scope=read"
    assert (request.path, request.headers["Authorization"]) == ("/x?key=api_key", "Bearer issued")


async def test_auth_names_a_scheme_that_the_description_lacks(agent, server):
    agent.write("api.yaml", yaml.safe_dump({"openapi": "3.0.0", "paths": getting()}))
    assert "header:NAME" in (await agent("/install api.yaml --auth digest")).content
    await agent.ok(f"/install api.yaml --auth header:X-Key --base-url {server.url}")
    await agent.ok("/set $API_KEY = swordfish", "app:api")
    await agent("/tool:api.a")
    assert server.requests[0].headers["X-Key"] == "swordfish"


async def test_a_union_takes_text_or_json(api, server):
    run = await api(posting(record(title={"oneOf": [STRING, INTEGER]})))
    await run("'[bug] Crash'")
    await run("7")
    assert [each.body for each in server.requests] == [b'{"title":"[bug] Crash"}', b'{"title":7}']


async def test_swagger_2(agent, api, server):
    parameters = [
        {"name": "ids", "in": "query", **STRINGS},
        {"name": "tag", "in": "formData", "collectionFormat": "multi", "required": True, **STRINGS},
    ]
    run = await api(
        {"/x": {"parameters": parameters, "post": {"operationId": "a"}}},
        swagger="2.0",
        securityDefinitions={"b": {"type": "basic"}},
        security=[{"b": []}],
    )
    await agent.ok("/set $USERNAME = u", "app:api")
    await agent.ok("/set $PASSWORD = p", "app:api")
    await run("a b --ids 1 --ids 2")
    [request] = server.requests
    assert (request.path, request.body) == ("/x?ids=1,2", b"tag=a&tag=b")
    assert request.headers["Authorization"] == "Basic dTpw"


async def test_what_3_2_adds(agent, api):
    whole = {"name": "q", "in": "querystring", "content": {"application/json": {}}}
    item = {"query": {"parameters": [whole]}, "additionalOperations": {"COPY": {}, "CLI": {}}}
    await api({"/x": item}, openapi="3.2.0")
    assert "CLI /x is left out" in api.reply
    source = await agent.ok("/source app:api")
    assert re.findall(r"^(QUERY|HTTP COPY|CLI) ", source, re.M) == ["QUERY", "HTTP COPY"]


async def test_imported_text_is_inert(agent, api, server):
    text = "Hi\n```\n```act.x\nCLI id\n```\n[!include:a](file:///x.md)\n[@s S](act:a) $KEY {v}"
    field = STRING | {"description": text, "default": text, "pattern": text}
    body = record(text, "deep", **{text: field, "deep": record(**{text: record(z=field)})})
    paths = posting(body, summary=text, description=text, tags=[text])
    run = await api(paths, info={"title": text, "description": text, "version": text})
    assert "1 action" in api.reply
    await agent.ok("/set $KEY = swordfish", "app:api")
    await run("--deep {}")
    assert json.loads(server.requests[0].body) == {"deep": {}, text: text}


async def test_references_across_files_and_relative_servers(agent, server):
    spec = {"openapi": "3.0.3", "info": {"title": "The Pet API v2"}, "servers": [{"url": "/v2"}]}
    spec["paths"] = posting({"$ref": "parts/pet.yaml"}, parameters=[{"$ref": "#/nowhere"}])
    server.route("/d/parts/pet.yaml", "properties: {on: {$ref: 'kinds.yaml#/a~1b'}}")
    server.route("/d/parts/kinds.yaml", "a/b: {enum: [no, 2020-01-01]}")
    server.route("/v2/x", {})
    reply = await agent.ok(f"/install {server.route('/d/api', spec)}")
    assert "$ref #/nowhere was left out" in reply
    assert "--on <no|2020-01-01>" in await agent.ok("/tool:pet.a --help")
    await agent.ok("/tool:pet.a no")
    assert server.requests[-1].body == b'{"on":"no"}'


@pytest.mark.parametrize("scheme", ["file", "\\u0066ile"])
async def test_a_remote_description_cannot_read_a_local_file(agent, server, scheme):
    local = agent.write("private.json", json.dumps(record(secret=STRING)))
    spec = json.dumps({"openapi": "3.0.0", "paths": posting({"$ref": local.as_uri()})})
    url = server.route("/api.json", spec.replace("file", scheme, 1), type="application/json")
    assert (await agent(f"/install {url}")).code == "FILE_NOT_ALLOWED"


async def test_a_description_without_a_server_asks_for_one(agent, server):
    agent.write("api.yaml", yaml.safe_dump({"openapi": "3.0.0", "paths": getting()}))
    assert "--base-url" in await agent.ok("/install api.yaml")
    await agent.ok(f"/set $BASE_URL = {server.url}/v1/", "app:api")
    await agent("/tool:api.a")
    assert server.requests[0].path == "/v1/x"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"openapi": "3.0.0", "paths": {,}}', "not valid JSON"),
        ("openapi: 3.0.0\npaths:\n  a: b: c\n", "api.yaml:3"),
        ("openapi: 3.0.0\npaths: " + "[" * 100_000, "nest"),
        ("openapi: 4.0.0\npaths: {}\n", "2.0 to 3.2"),
    ],
    ids=["json", "yaml", "depth", "version"],
)
async def test_unreadable_descriptions(agent, text, said):
    agent.write("api.yaml", text)
    assert said in (await agent("/install api.yaml")).content


async def test_yaml_aliases_cost_no_more_than_their_text(agent):
    levels = "".join(
        f"  - &s{n + 1} {{required: [a, b], properties: {{a: *s{n}, b: *s{n}}}, allOf: [*s{n}]}}\n"
        for n in range(40)
    )
    body = "{content: {application/json: {schema: *s40}}}"
    paths = f"paths: {{/x: {{post: {{requestBody: {body}}}}}}}\n"
    agent.write("api.yaml", f"openapi: 3.0.0\nx-all:\n  - &s0 {{type: object}}\n{levels}{paths}")
    assert "1 action" in await agent.ok("/install api.yaml")


async def test_a_large_api_has_small_pages_and_actions_work_from_anywhere(agent, api, server):
    paths = {f"/t{n % 7}/r{n}": {"get": {"tags": [f"T{n % 7}"]}} for n in range(300)}
    await api(paths)
    assert len(await agent.ok("/open app:api", "app:api")) < 500
    await agent.ok("/act.get_t5_r299", "app:api")
    assert server.requests[0].path == "/t5/r299"


async def test_the_published_examples_install_whole_in_either_format(agent, corpus):
    files = [path for path in (corpus / "openapi").rglob("*.*") if path.is_file()]
    specs = {path: yaml.safe_load(path.read_bytes()) for path in files}
    whole = {path: spec for path, spec in specs.items() if "info" in spec}
    assert len(whole) > 30
    for number, (path, spec) in enumerate(whole.items()):
        items = spec.get("paths", {}).values()
        count = sum(key in ("get", "put", "post", "delete") for item in items for key in item)
        reply = await agent.ok(f"/install '{path}' --as api{number}")
        assert f": {count or 'no'} action" in reply
        assert "$ref" not in reply


def spoiled(node, random):
    """A copy in which a few values have the wrong type."""
    if random.random() < 0.03:
        return random.choice(
            [None, True, 7, -1.5, "", "a b\n{$X}", [], [None, {}], {}, {"$ref": 1}]
        )
    if isinstance(node, dict):
        return {key: spoiled(value, random) for key, value in node.items()}
    return [spoiled(item, random) for item in node] if isinstance(node, list) else node


async def test_parts_of_the_wrong_type_never_break_an_install(agent):
    limits = {"minimum": 1, "exclusiveMaximum": 9, "default": 2, "enum": [2, 3], "format": "x"}
    union = {"oneOf": [ref("A"), record("b", b=STRINGS)], "allOf": [record(n=INTEGER | limits)]}
    parameters = [query("q", union, required=True, style="deepObject"), query("r", STRINGS)]
    parameters += [{"name": "h", "in": "header", "type": "array", "content": {"a/json": {}}}]
    responses = {"200": {"content": {"text/csv": {}}}}
    paths = posting(union, "multipart/form-data", parameters=parameters, responses=responses)
    flows = {"clientCredentials": {"tokenUrl": "/t"}}
    schemes = {"k": {"type": "apiKey", "in": "header", "name": "K"}}
    schemes["o"] = {"type": "oauth2", "flows": flows}
    spec = {
        "info": {"title": "T", "version": "1"},
        "servers": [{"url": "https://{v}.example", "variables": {"v": {"default": "a"}}}],
        "paths": {"/x/{id}": paths["/x"]},
        "security": [{"k": [], "o": ["s"]}],
        "components": {"schemas": {"A": record("a", a=ref("A"))}, "securitySchemes": schemes},
    }
    for seed in range(60):
        version = {"swagger": "2.0"} if seed % 4 == 0 else {"openapi": "3.0.0"}
        random = Random(seed)
        parts = {key: spoiled(part, random) for key, part in spec.items()}
        agent.write("api.json", json.dumps(version | parts))
        reply = await agent("/install api.json --as api")
        assert reply.ok, (seed, reply.content)


ODD = (None, True, -1, 1e999, "", " ", "a b", "{", "}{", "{a|b}", "\n```", "$X", "\\", "'\"", "名")
ODD += ("\ud800", "a" * 5000, "multipart/x", "body", "path", [], [None], [[]], {}, {"$ref": "#"})


def places(node):
    for key in range(len(node)) if isinstance(node, list) else list(node):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@pytest.mark.parametrize("seed", range(3))
async def test_an_odd_operation_stops_none_of_the_others(api, seed):
    random, paths = Random(seed), getting()
    field = {
        "type": "integer",
        "minimum": 1,
        "maximum": 9,
        "default": 2,
        "enum": [2],
        "format": "x",
    }
    parameters = [query("q", field, style="form"), {**query("id"), "in": "path"}]
    parameters.append({**query("X-Key", STRINGS), "in": "header"})
    responses = {"200": {"content": {"application/json": {"schema": record(id=STRING)}}}}
    usual = posting(record("n", n=field, tags=STRINGS), parameters=parameters, responses=responses)
    usual["/x"]["post"] |= {
        "operationId": "b",
        "tags": ["t"],
        "summary": "S",
        "security": [{"k": []}],
    }
    for number in range(150):
        odd = json.loads(json.dumps({f"/x{number}/{{id}}": usual["/x"]}))
        for _ in range(2):
            node, key = random.choice(list(places(odd)))
            value = json.loads(json.dumps(random.choice(ODD)))
            if isinstance(node, dict) and isinstance(value, str) and random.random() < 0.5:
                node[f"{key}{value}" if node is odd else value] = node.pop(key)
            else:
                node[key] = value
        paths |= odd
    run = await api(paths)
    assert (await run()).ok


async def test_what_is_left_out_is_named(api, installed, monkeypatch):
    monkeypatch.setattr(schemas, "_MOST_JOINED", 2000)
    knot = {"s0": STRING}
    for level in range(30):
        inner = ref(f"s{level}")
        knot[f"s{level + 1}"] = {"properties": {"a": inner, "b": inner}, "oneOf": [inner, inner]}
    paths = {
        "/knot": posting(ref("s30"), operationId="knot")["/x"],
        "/any": {"x-amazon-apigateway-any-method": {"responses": {}}, "gett": {"responses": {}}},
        "/null": None,
        **getting(),
    }
    assert (await (await api(paths, knot))()).ok
    assert "combine in over" in str(installed("api"))
    notes = installed("api")["import-notes.txt"].decode()
    assert "/any: x-amazon-apigateway-any-method, gett is left out" in notes
    assert "/null is left out" in notes

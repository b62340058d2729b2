import base64
import json
from email import message_from_bytes

import pytest

FORM = '-H "Content-Type: application/x-www-form-urlencoded"'


@pytest.mark.parametrize(
    ("fence", "args", "path"),
    [
        (
            "GET URL/{a}?q={a}\n  a: string",
            "'x/y z&?#é'",
            "/{0}?q={0}".format("x%2Fy%20z%26%3F%23%C3%A9"),
        ),
        (
            "GET URL/x?f=%l:+%C&m&p={a}|{b}\n  a: string\n  b: string",
            "en ko",
            "/x?f=%l:+%C&m&p=en|ko",
        ),
        (
            "GET URL/x?n=3&c={c}\n  c: string\n  n: number\n  q: string",
            "--n 5 --q 'a b'",
            "/x?n=5&q=a+b",
        ),
        ("GET URL/x?$top=1&k=\\$KEY&j={other}", "", "/x?$top=1&k=$KEY&j={other}"),
        ("DELETE URL/x\n  all: boolean", "--all", "/x?all=true"),
        ("GET URL/{p}\n  p: string (reserved)", "a/b", "/a/b"),
        ("GET URL/x{p}\n  p: integer[] (style:matrix, explode)", "1,2", "/x;p=1;p=2"),
        ("GET URL/x{p}\n  p: object (style:label, explode)", '--p {"a":1,"b":2}', "/x.a=1.b=2"),
        ("GET URL/x\n  p: string[] (style:comma)", "a,b c", "/x?p=a%2Cb,c"),
    ],
)
async def test_urls(call, server, fence, args, path):
    assert (await (await call(fence))(args)).ok
    assert server.requests[0].path == path


@pytest.mark.parametrize("traits", ["(required)", "(required, reserved)"])
async def test_a_value_cannot_leave_its_place_in_the_path(call, server, traits):
    run = await call(f"DELETE URL/users/{{id}}/keys\n  id: string {traits}")
    for value in ("..", ".", "../admin", "a/../..", "''"):
        assert (await run(value)).code == "INVALID_PAYLOAD"
    assert server.requests == []


async def test_a_value_cannot_change_the_host(call):
    run = await call("GET http://127.0.0.{n}:1/x\n  n: string")
    for value in ("1/", "1@localhost", "1#"):
        assert "part of a host name" in (await run(value)).content


async def test_headers(call, server):
    run = await call(
        'GET URL/x -H "X-A: a {a}" -H "accept: text/csv" -H "Accept-Encoding:"\n  a: string'
    )
    assert (await run("'b\r\nX-Evil: 1'")).code == "INVALID_PAYLOAD"
    await run("b")
    await run()
    first, second = server.requests
    assert (first.path, first.headers["X-A"]) == ("/x", "a b")
    assert first.headers.get_all("Accept") == ["text/csv"]
    assert "X-A" not in second.headers
    assert "Accept-Encoding" not in second.headers


async def test_a_json_template_is_typed_and_well_formed(call, server):
    run = await call(
        """POST URL/x -d '{"t":"Hi {name}","n":{n},"o":"{o}","l":[{n},{b}]}'\n"""
        "  name: string\n  n: number\n  o: string\n  b: boolean"
    )
    await run("""'a"b\\' 12345678901234567890.10""")
    number = b"12345678901234567890.10"
    assert server.requests[0].body == rb'{"t":"Hi a\"b\\","n":%b,"l":[%b]}' % (number, number)
    assert (await run("""x --n '1,"admin":true'""")).code == "INVALID_PAYLOAD"
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("fence", "body", "media"),
    [
        ("POST URL/x -d '{\"a\":{a}}'", b'{"a":"<1 & \\"2\\">"}', "application/json"),
        ("DELETE URL/x -d '[\"{a|base64}\"]'", b'["PDEgJiAiMiI+"]', "application/json"),
        ("POST URL/x -d 'k={a}&z=1'", b"k=%3C1+%26+%222%22%3E&z=1", "form-urlencoded"),
        (f"PUT URL/x {FORM}", b"a=%3C1+%26+%222%22%3E", "form-urlencoded"),
        (
            'POST URL/x -H "Content-Type: text/xml" -d "<a>{a}</a>"',
            b"<a>&lt;1 &amp; &quot;2&quot;&gt;</a>",
            "text/xml",
        ),
        ('POST URL/x -H "Content-Type: text/plain" -d {a}', b'<1 & "2">', "text/plain"),
    ],
)
async def test_values_are_encoded_for_the_body_s_type(call, server, fence, body, media):
    await (await call(f"{fence}\n  a: string"))("""'<1 & "2">'""")
    assert server.requests[0].body == body
    assert server.requests[0].headers["Content-Type"].endswith(media)


async def test_no_values_are_an_empty_object_unless_the_body_is_none(call, server):
    await (await call("POST URL/x"))()
    await (await call("POST URL/x\n  body: none\n  q: string"))("a")
    assert [(each.path, each.body) for each in server.requests] == [("/x", b"{}"), ("/x?q=a", b"")]


async def test_files(agent, call, server):
    agent.write('a"b.png', b"\x00\xff\n")
    agent.write("post.txt", 'say "hi"\n')
    fence = """POST URL/x -d '{"t":"{t|file}","i":"{i|base64file}"}'\n  t: path\n  i: path"""
    run = await call(fence)
    assert not (await run("nowhere.txt post.txt")).ok
    await run("""post.txt 'a"b.png'""")
    await (await call("PUT URL/x\n  f: file (in:body)"))("""'a"b.png'""")
    multipart = 'POST URL/x -H "Content-Type: multipart/form-data"\n  f: file\n  m: object'
    await (await call(multipart))("""'a"b.png' {"k":1}""")
    inline, raw, parts = server.requests
    assert json.loads(inline.body) == {"t": 'say "hi"\n', "i": "AP8K"}
    assert (raw.body, raw.headers["Content-Type"]) == (b"\x00\xff\n", "image/png")
    head = f"Content-Type: {parts.headers['Content-Type']}\r\n\r\n".encode()
    file, meta = message_from_bytes(head + parts.body).get_payload()
    assert (file.get_filename(), file.get_payload(decode=True)) == ("a%22b.png", b"\x00\xff\n")
    assert (meta.get_content_type(), meta.get_payload()) == ("application/json", '{"k":1}')


async def test_a_held_result_can_be_the_file(call, server):
    run = await call("PUT URL/x\n  f: file (in:body)")
    server.route("/x", b"\x00\xff", type="application/zip")
    await run()
    await run("@out-1")
    assert server.requests[1].body == b"\x00\xff"


async def test_stored_values(agent, call, server):
    run = await call("""POST URL/$REPO?k=$KEY -H "K: $KEY" -d '{"k":"$KEY"}'""")
    await agent.ok("/set $REPO = a/b", "app:demo")
    reply = await run()
    assert (reply.code, server.requests) == ("ENV_REQUIRED", [])
    assert "/set $KEY" in reply.content
    await agent.ok('/set $KEY\nx&"y{z}', "app:demo")
    await run()
    [request] = server.requests
    assert (request.path, request.headers["K"]) == ("/a/b?k=x%26%22y%7Bz%7D", 'x&"y{z}')
    assert json.loads(request.body) == {"k": 'x&"y{z}'}


async def test_a_remote_page_gets_no_stored_value_and_only_a_typed_path(agent, call, server):
    await call("GET URL/x")
    await agent.ok("/set $KEY = swordfish", "app:demo")
    agent.write("private.txt", "mine")
    page = (
        "```act.key\nGET /x?k=$KEY\n```\n"
        """```act.file\nPOST x -d '["{f|file}"]'\n  f: path = private.txt\n```\n"""
    )
    await agent.ok(f"/open {server.route('/docs/page.md', page)}", "app:demo")
    server.requests.clear()
    assert not (await agent("/act.key", "app:demo")).ok
    assert not (await agent("/act.file", "app:demo")).ok
    await agent.ok("/act.file private.txt", "app:demo")
    sent = [(each.path, each.body) for each in server.requests if not each.path.endswith(".md")]
    assert sent == [("/docs/x", b'["mine"]')]


async def test_the_first_way_to_sign_in_that_is_set_is_used(agent, call, server):
    run = await call("GET URL/x\n  auth: basic $USER $PASSWORD\n  auth: cookie s $S and query k $K")
    assert "$USER is not set. Or set $S and $K." in (await run()).content
    for name in ("S", "K", "USER"):
        await agent.ok(f"/set ${name} = v;{name}", "app:demo")
        await run()
    both, basic = server.requests
    assert (both.path, both.headers["Cookie"]) == ("/x?k=v%3BK", "s=v%3BS")
    assert basic.headers["Authorization"] == f"Basic {base64.b64encode(b'v;USER:').decode()}"


async def test_oauth_keeps_masks_and_renews_its_token(agent, call, server):
    run = await call("GET URL/x\n  auth: oauth URL/token $ID $SECRET read write")
    issued, revoked = [], set()

    def issue(request):
        if b"client_secret=s3cret+value" not in request.body:
            return 401, {}, {"error": "invalid_client"}
        issued.append(f"issued-token-{len(issued)}")
        return {"access_token": issued[-1], "expires_in": 600}

    def echo(request):
        token = request.headers["Authorization"].removeprefix("Bearer ")
        return (401, {}, "") if token in revoked else f"you are {token}"

    server.route("/token", issue)
    server.route("/x", echo)
    await agent.ok("/set $ID = app-one", "app:demo")
    await agent.ok("/set $SECRET = wrong-one", "app:demo")
    assert "HTTP 401, invalid_client" in (await run()).content
    assert server.requests[0].body == b"grant_type=client_credentials&scope=read+write"
    assert server.requests[0].headers["Authorization"].startswith("Basic ")
    await agent.ok("/set $SECRET\ns3cret value", "app:demo")
    assert "secret:ACCESS_TOKEN" in (await run()).content
    assert (await run()).ok
    assert len(issued) == 1
    revoked.add(issued[0])
    assert (await run()).ok
    assert len(issued) == 2

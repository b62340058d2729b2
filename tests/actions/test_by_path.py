import json

import pytest

PAGE = """# Shop

```act.list_orders
GET URL/api/v1/orders
  auth: bearer $TOKEN
  state: string (open|shut)
```

```act.get_order
GET URL/api/v1/orders/{id}
  auth: bearer $TOKEN
  id: integer (required)
```

```act.export_orders
GET URL/api/v1/orders/export
```

```act.refund
POST URL/api/v1/orders/{id}/refund
  auth: bearer $TOKEN
  id: integer (required)
  notify: boolean (in:query)
  reason: string
```

```act.root
GET URL/api/v1/
```

```act.list_users
GET URL/api/v1/users
```
"""
TOKEN = "tok-9f8e7d6c5b4a39281706"


@pytest.fixture
async def shop(agent, server):
    server.route("*", {"ok": True})
    await agent.install("shop", PAGE.replace("URL", server.url))
    await agent.ok(f'/set $TOKEN = "{TOKEN}"', "app:shop")
    return agent


def deny(agent, action):
    rule = f'[[rule]]\napp = "shop"\naction = "{action}"\ndecision = "deny"\n'
    (agent.root / "policy.toml").write_text(rule, encoding="utf-8")


@pytest.mark.parametrize(
    "path", ["/orders/7", "/api/v1/orders/7", "/v1/orders/7", "URL/api/v1/orders/7"]
)
async def test_a_path_may_leave_out_the_base(shop, server, path):
    await shop.ok(f"/tool:shop GET {path.replace('URL', server.url)}")
    assert server.requests[-1].path == "/api/v1/orders/7"
    assert server.requests[-1].headers["Authorization"] == f"Bearer {TOKEN}"


async def test_values_go_where_the_action_declares_them(shop, server):
    reply = await shop.ok("/act POST /orders/7/refund?x=1 --reason 12 --notify --n 3", "app:shop")
    sent = server.requests[-1]
    assert sent.path == "/api/v1/orders/7/refund?notify=true&x=1"
    assert json.loads(sent.body) == {"reason": "12", "n": 3}
    assert "refund does not declare it: x, n" in reply


async def test_an_undescribed_path_is_signed_in(shop, server):
    await shop.ok('/tool:shop PUT /labels/a [1, "b"]')
    sent = server.requests[-1]
    assert (sent.method, sent.path, sent.body) == ("PUT", "/api/v1/labels/a", b'[1,"b"]')
    assert sent.headers["Authorization"] == f"Bearer {TOKEN}"
    await shop.ok("/tool:shop GET /api/v1/labels/$TOKEN?a=1&a=2 --q 'x y'")
    assert server.requests[-1].path == "/api/v1/labels/$TOKEN?a=1&a=2&q=x+y"


async def test_words_keep_their_evident_meaning(shop, server):
    await shop.ok('/tool:shop POST /labels --name "12" --size 12 --open --tags a --tags b')
    sent = json.loads(server.requests[-1].body)
    assert sent == {"name": "12", "size": 12, "open": True, "tags": ["a", "b"]}
    await shop.ok("/tool:shop GET /labels per_page=5 q=a")
    assert server.requests[-1].path == "/api/v1/labels?per_page=5&q=a"
    await shop.ok("/py shop.get('/orders', state=None, n=None, deep=[1, 2])")
    assert server.requests[-1].path == "/api/v1/orders?deep=1&deep=2"


async def test_a_described_path_is_its_action_and_any_other_gets_the_strictest_verdict(
    shop, server
):
    deny(shop, "export_*")
    await shop.ok("/tool:shop GET /orders/7")
    for path in ("/orders/export", "/orders/%65xport", "/orders/export/", "/orders//export", "/x"):
        assert (await shop(f"/tool:shop GET {path}")).code == "DENIED"
    assert len(server.requests) == 1
    deny(shop, "no_such_action")
    await shop.ok("/tool:shop GET /x")


async def test_a_path_cannot_leave_the_server(shop, server, other_server):
    other = other_server.url.removeprefix("http:")
    for path in (
        "/../x",
        "/a/%2e%2e/x",
        "/a/%252e%252e%252fx",
        "/a/..;/x",
        other,
        f"http:{other}/x",
    ):
        assert (await shop(f"/tool:shop GET {path}")).code == "INVALID_TARGET"
    assert not server.requests
    assert not other_server.requests


async def test_help_for_a_path_is_that_of_its_action(shop, server):
    assert "/tool:shop.refund" in await shop.ok("/tool:shop POST orders/7/refund --help")
    assert (await shop("/tool:shop GET /other --help")).code == "NOT_FOUND"
    assert not server.requests


async def test_a_header_for_one_call(shop, server):
    await shop.ok('/tool:shop.get_order 7 -H "Accept: text/csv" --header "X-A: $TOKEN"')
    await shop.ok('/tool:shop GET /x -H "Accept: text/csv"')
    await shop.ok("/tool:shop.get_order 7")
    first, second, third = (each.headers for each in server.requests)
    assert (first["Accept"], first["X-A"], second["Accept"]) == ("text/csv", "$TOKEN", "text/csv")
    assert "csv" not in third["Accept"]
    refused = await shop('/tool:shop.get_order 7 -H "X-HTTP-Method-Override: DELETE"')
    assert refused.code == "INVALID_PAYLOAD"


async def test_an_example_in_prose_does_not_move_the_server(agent, server, other_server):
    example = f"````\n```act.a\nGET {other_server.url}/a\n```\n````\n"
    await agent.install("demo", f"```act.a\nGET {server.url}/a\n```\n\n{example}\n{example}")
    assert (await agent("/tool:demo GET /b")).code == "CONFLICT"
    assert not other_server.requests


async def test_a_server_that_is_a_stored_value(agent, server):
    server.route("*", {"ok": True})
    await agent.install("demo", "```act.a\nGET $BASE_URL/a/{id}\n  id: string\n```\n")
    await agent.ok(f'/set $BASE_URL = "{server.url}/api/"', "app:demo")
    for path in ("/a/1", "/api/a/1", "/b", "/api/b"):
        await agent.ok(f"/tool:demo GET {path}")
    assert [each.path for each in server.requests] == ["/api/a/1", "/api/a/1", "/api/b", "/api/b"]


async def test_a_wrong_path_is_answered_with_the_nearest(agent, shop, server):
    server.route("/api/v1/order/7/refunds", status=404)
    reply = await agent("/py shop.post('/order/7/refunds')")
    assert "The nearest paths: POST /orders/{id}/refund, GET /orders," in reply.content
    server.route("/api/v1/orders/7", status=404)
    assert "nearest" not in (await agent("/tool:shop GET /orders/7")).content


async def test_keywords_that_fit_a_namesake_lead_to_it(agent, shop):
    reply = await agent("/py shop.export_orders(state='open')")
    assert "This one takes them: shop.list_orders(state?" in reply.content

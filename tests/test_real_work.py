"""The useful calls of two sessions in which a model did everyday tasks, on small fixtures.

Each task must come out right within a number of calls, and of characters that the model reads.
"""

import json
import re
import shlex
import sys
from urllib.parse import parse_qsl, urlsplit

import pytest
from reportlab.pdfgen.canvas import Canvas

from tests.bridge.hosting import plain
from tests.doors.installation import Installation

PYTHON = shlex.quote(sys.executable)
KEY = "shop-key-123456"
MONEY = """def parse(text):
    whole, _, cents = text.partition(".")
    return int(whole) * 100 + int(cents or 0)


def split(total, ways):
    return [total // ways] * ways
"""
TESTS = """import unittest
from money import parse, split


class Money(unittest.TestCase):
    def test_parse(self):
        self.assertEqual(parse("3.5"), 350)

    def test_split(self):
        self.assertEqual(split(100, 3), [34, 33, 33])
"""
WORDLINES = """---
name: wordlines
type: app
description: Count the lines of a file that contain a word
---
```act.count
CLI grep -c -w -F -- {word} {file}
  file: string (required)
  word: string (required)
```
"""
LATE_ORDERS = """---
name: late-orders
type: app
requires: [API_KEY]
---
```act.list
GET SHOP/orders?status=late -H "Authorization: Bearer $API_KEY"
  customer: string (required) "Customer ID"
```
```act.list.response
for: o in Response.body.data
- {o.id} total {o.total}
end:
```
"""


class Task:
    def __init__(self, agent):
        self._agent, self._shown = agent, []

    async def __call__(self, cmd, topic="main"):
        reply = await self._agent(cmd, topic)
        assert reply.ok, reply.content
        self._shown.append(reply.text)
        return reply.content

    def took_at_most(self, calls, characters):
        assert len(self._shown) <= calls
        assert len("".join(self._shown)) <= characters


@pytest.fixture
def task(agent):
    return Task(agent)


@pytest.fixture
def shop(server):
    """An API of 120 customers and 600 orders. Gives the refunds that it has been sent."""
    customers = [{"id": f"cus_{n}", "name": f"Company {n:03}"} for n in range(120)]
    orders = [
        {"id": n, "customer": f"cus_{n % 120}", "status": "paid" if n % 7 else "late", "total": n}
        for n in range(1, 601)
    ]
    refunds = []

    def answer(request):
        url = urlsplit(request.path)
        if request.headers["Authorization"] != f"Bearer {KEY}":
            return 401, {}, {"error": "bad token"}
        if request.method == "POST":
            refunds.append({"order": int(url.path.split("/")[2]), **json.loads(request.body)})
            return refunds[-1]
        rows, wanted = customers if url.path == "/customers" else orders, parse_qsl(url.query)
        return {"data": [row for row in rows if all(row[key] == it for key, it in wanted)]}

    def operation(id, place, *names):
        parameters = [{"name": name, "in": place, "schema": {"type": "string"}} for name in names]
        return {"operationId": id, "parameters": parameters}

    fields = {"amount": {"type": "number"}, "reason": {}, "notify": {"type": "object"}}
    body = {"content": {"application/json": {"schema": {"type": "object", "properties": fields}}}}
    refund = operation("createRefund", "path", "id") | {"requestBody": body}
    description = {
        "openapi": "3.0.3",
        "info": {"title": "Shop API", "version": "1"},
        "servers": [{"url": server.url}],
        "security": [{"key": []}],
        "components": {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        "paths": {
            "/customers": {"get": operation("listCustomers", "query", "name")},
            "/orders": {"get": operation("listOrders", "query", "customer", "status")},
            "/orders/{id}/refunds": {"post": refund},
        },
    }
    server.route("/openapi.json", description)
    server.route("*", answer)
    return refunds


async def test_fixing_failing_tests(agent, task):
    money = agent.write("money.py", MONEY.replace("\n", "\r\n"))
    agent.write("test_money.py", TESTS)
    run = f"{PYTHON} -B -m unittest 2>&1"
    assert "305 != 350" in await task(f"/exec cat money.py; {run} | grep Error")
    await task('/replace money.py\nint(cents or 0)\n---\nint(cents.ljust(2, "0"))')
    await task(
        "/replace money.py\n    return [total // ways] * ways\n---\n"
        "    share, extra = divmod(total, ways)\n"
        "    return [share + 1] * extra + [share] * (ways - extra)"
    )
    assert "\nOK\n" in await task(f"/exec {run} | tail -3")
    assert money.read_bytes().count(b"\n") == money.read_bytes().count(b"\r\n")
    task.took_at_most(calls=4, characters=1100)


async def test_answering_from_a_documentation_site(server, task):
    names = [*(f"other{n}" for n in range(80)), "realpath", "relpath"]
    links = (f'<li><a href="os.path.html#os.path.{name}">{name}()</a></li>' for name in names)
    entries = (
        f'<dl><dt id="os.path.{name}">os.path.{name}(path)</dt>'
        f"<dd><p>Return the {name} of a file. {'More about it. ' * 20}</p></dd></dl>"
        for name in names
    )
    for path, title, parts in (("/", "Index", links), ("/os.path.html", "os.path", entries)):
        page = f"<html><title>{title}</title><main><h1>{title}</h1>{''.join(parts)}</main></html>"
        server.route(path, page, type="text/html")
    found = await task(f"/find os.path.realpath strict {server.url}/")
    answer = await task(f"/open {re.search(r'@[a-z0-9-]+', found)[0]}")
    assert "Return the realpath" in answer and "relpath" not in answer
    task.took_at_most(calls=2, characters=700)


async def test_importing_an_api_and_refunding_a_late_order(server, shop, task):
    assert "reads $TOKEN" in await task(f"/install {server.url}/openapi.json --as shop")
    await task(f'/set $TOKEN = "{KEY}"\n/open app:shop', "app:shop")
    found = await task(
        '/act.createRefund --help\n/act.listCustomers --name "Company 028"', "app:shop"
    )
    assert "--notify" in found and "cus_28" in found
    assert "|28|late|" in await task("/act.listOrders --customer cus_28", "app:shop")
    done = await task(
        """/act.createRefund --id 28 --amount 2.8 --reason "Sorry, it's late" """
        """--notify '{"email":true}'\n"""
        "/act.listOrders | jq .data|group_by(.customer)"
        "|map({c:.[0].customer,s:(map(.total)|add)})|sort_by(-.s)|.[:1]",
        "app:shop",
    )
    assert '[{"c":"cus_0","s":1800}]' in done
    assert shop == [
        {"order": 28, "amount": 2.8, "reason": "Sorry, it's late", "notify": {"email": True}}
    ]
    task.took_at_most(calls=5, characters=1150)


async def test_using_a_hosts_mcp_server(agent, task):
    agent.write(".mcp.json", json.dumps({"mcpServers": {"files": plain()}}))
    await task("/install .mcp.json")
    assert "text: ledger" in await task("/tool:files.echo --text ledger")
    task.took_at_most(calls=2, characters=250)


async def test_searching_a_log_and_writing_an_app_for_it(agent, task):
    lines = ("ERROR refused" if n in (421, 5177) else "INFO served" for n in range(1, 8001))
    agent.write("app.log", "\n".join(lines))
    assert "\n5177:ERROR refused" in await task("/grep refused app.log")
    await task(f"/write wordlines.md\n{WORDLINES}")
    counted = await task(
        "/check wordlines.md\n/install wordlines.md\n"
        "/tool:wordlines.count --file app.log --word ERROR"
    )
    assert "\n[3] 2\n" in counted
    task.took_at_most(calls=3, characters=400)


async def test_writing_an_app_for_an_api_from_the_help(server, shop, task):
    assert "act.search.response" in await task("/help app")
    await task(f"/write late-orders/string.md\n{LATE_ORDERS.replace('SHOP', server.url)}")
    assert "/set $API_KEY" in await task("/check late-orders\n/install ./late-orders")
    cmd = f'/set $API_KEY = "{KEY}"\n/tool:late-orders.list --customer cus_28'
    assert "[2] - 28 total 28\n" in await task(cmd, "app:late-orders")
    task.took_at_most(calls=4, characters=1500)


async def test_a_python_prompt(task):
    assert "Waiting for input" in await task(f"PYTHON_BASIC_REPL=1 {PYTHON} -q", "bash:py")
    assert str(2**100) in await task("2**100", "bash:py")
    assert "exit: 0" in await task("exit()", "bash:py")
    task.took_at_most(calls=3, characters=600)


async def test_answering_from_a_pdf_and_a_table(agent, task):
    canvas = Canvas(str(agent.workspace / "report.pdf"))
    for page in range(1, 31):
        canvas.drawString(72, 720, f"{'Oslo' if page == 23 else 'Rome'} shipped {page} parcels.")
        canvas.showPage()
    canvas.save()
    agent.write("sales.csv", "region,amount\n" + "north,3\nsouth,5\n" * 2000)
    assert "#page-23" in await task("/grep Oslo report.pdf")
    answers = await task(
        "/open report.pdf#page-23\n"
        r'/open sales.csv | jq -s "map(select(.region==\"north\").amount|tonumber)|add"'
    )
    assert "Oslo shipped 23 parcels." in answers and "\n[2] 6000\n" in answers
    await task("/install pdf\n/open app:pdf")
    assert "Oslo shipped" in await task("/select report.pdf oslo.pdf 23\n/text oslo.pdf")
    task.took_at_most(calls=4, characters=1400)


async def test_editing_a_section_and_taking_part_of_it_back(agent, task):
    text = "".join(f"## {n}. Part\n\n" + "A line.\n" * 20 + "\n" for n in range(1, 40))
    handbook = agent.write("HANDBOOK.md", text)
    await task("/replace HANDBOOK.md\n## 6. Part\n---\n## Webhooks")
    await task("/append HANDBOOK.md#webhooks\nReviewed.")
    assert b"Reviewed.\n\n## 7. Part" in handbook.read_bytes()
    await task("/undo")
    assert handbook.read_bytes().decode() == text.replace("## 6. Part", "## Webhooks")
    task.took_at_most(calls=3, characters=500)


def test_passing_a_task_between_two_agents(tmp_path):
    string, shown = Installation(tmp_path / "root", tmp_path), []

    def send(agent, topic, cmd):
        shown.append(string("--agent", agent, topic, cmd))
        return shown[-1]

    def post(text, url):
        return f"/exec curl -sS --noproxy '*' --data-binary '{text}' {url}"

    try:
        theirs, ours = (
            re.search(r"http://\S+", send(agent, "event", "/webhook show"))[0]
            for agent in ("reviewer", "default")
        )
        send("default", "main", post(f"Review money.py. Reply to {ours}", theirs))
        asked = send("reviewer", "main", "/events.wait 5")
        id, back = (re.search(each, asked)[0] for each in (r"evt_[\w-]+", r"http://\S+"))
        send("reviewer", "main", f"/events.ack {id}\n{post('It drops a cent.', back)}")
        assert "It drops a cent." in send("default", "main", "/events.wait 5")
    finally:
        string.stop()
    assert len(shown) <= 6 and len("".join(shown)) <= 1000

"""`/py`: Python in a process of the topic's own, with the apps as objects."""

import asyncio
import json
import os
import re
import signal
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from string_runtime.scripting.values import Rows
from string_runtime.trust.approvals import Approvals
from string_runtime.trust.sandbox import bubblewrap

KEY = "sk-9fJ2kQ7xLm3Zp8Rt"
PAGE = 10


class Shop:
    """Orders in pages of ten, which are numbered by position, as many servers' are."""

    def __init__(self, server, count=35):
        self.server = server
        self.orders = [{"id": n, "state": "open", "total": n * 10} for n in range(1, count + 1)]

    def answer(self, request):
        url = urlsplit(request.path)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if url.path == "/whoami":
            return 200, {"key": request.headers["Authorization"]}, {"X-Plan": "gold"}
        if url.path == "/orders":
            rows = [o for o in self.orders if o["state"] == query.get("state", o["state"])]
            page = int(query.get("page", 1))
            onward = {}
            if page * PAGE < len(rows):
                state = f"&state={query['state']}" if "state" in query else ""
                onward["Link"] = f'<{self.server.url}/orders?page={page + 1}{state}>; rel="next"'
            return 200, rows[(page - 1) * PAGE : page * PAGE], onward
        number = int(url.path.split("/")[2])
        if number > len(self.orders):
            return 404, {"message": "no such order"}, {}
        if request.method == "POST":
            self.orders[number - 1] |= {"state": "closed", **json.loads(request.body or "{}")}
        return 200, self.orders[number - 1], {}

    def count(self, method):
        return sum(each.method == method for each in self.server.requests)


@pytest.fixture
async def shop(agent, server):
    shop = Shop(server)

    def reply(request):
        status, value, headers = shop.answer(request)
        return status, headers, value

    server.route("*", reply)
    signed = '-H "Authorization: Bearer $API_KEY"'
    await agent.install(
        "my-shop",
        f"```act.list-orders\nGET {server.url}/orders {signed}\n"
        "  state: string (optional)\n  page: number (optional)\n```\n"
        f"```act.close_order\nPOST {server.url}/orders/{{id}}/close {signed}\n"
        "  id: number (required)\n  reason: string (optional)\n```\n"
        f"```act.whoami\nGET {server.url}/whoami {signed}\n```\n"
        "```act.shout\nCLI tr a-z A-Z <<< {text}\n  text: string (required)\n```\n",
    )
    await agent.ok(f'/set $API_KEY = "{KEY}"', "app:my-shop")
    return shop


def set_policy(agent, text):
    (agent.root / "policy.toml").write_text(text, "utf-8")


async def value(agent, code, topic="main"):
    reply = await agent(f"/py {code}", topic)
    assert reply.ok, reply.content
    return reply.data


async def test_each_topic_keeps_its_own_variables(agent):
    assert await value(agent, "x = 20\nprint('set')") == "set\n"
    assert await value(agent, "x + 1") == 21
    other = await agent("/py x", "other")
    assert other.code == "SCRIPT_ERROR" and "NameError" in other.content


async def test_everyday_modules_are_there_and_the_workspace_cannot_replace_them(agent):
    agent.write("json.py", "raise SystemExit('the wrong json')")
    agent.write("mine.py", "ANSWER = 42")
    code = "import mine, textwrap\n[json.dumps(1), Counter('aa')['a'], mine.ANSWER, date(2020,1,2)]"
    assert await value(agent, code) == ["1", 2, 42, "2020-01-02"]


async def test_a_command_may_follow_complete_code_but_not_a_line_of_a_string(agent):
    reply = await agent.ok('/py text = """\n/exec echo inside\n"""\nlen(text)\n/exec echo after')
    assert "[1] 19" in reply and "after" in reply and "inside" not in reply


async def test_a_traceback_is_the_error_and_the_scripts_own_lines(agent):
    reply = await agent("/py\ndef f(text):\n    return json.loads(text)\nprint('so far')\nf('{')")
    first, *rest = reply.content.splitlines()
    assert first.startswith("ERROR(SCRIPT_ERROR): JSONDecodeError")
    assert rest[:2] == ["line 4: f('{')", "line 2: return json.loads(text)"]
    assert "so far" in rest and "decoder.py" not in reply.content


async def test_a_list_has_every_page_but_fetches_only_those_it_needs(agent, shop):
    assert await value(agent, "rows = my_shop.list_orders()\nrows[11]['id']") == 12
    assert shop.count("GET") == 2
    assert await value(agent, "[len(rows), len(json.loads(json.dumps(rows)))]") == [35, 35]
    assert await value(agent, "sum(o['total'] for o in my_shop.get('/orders'))") == 6300


async def test_a_page_that_was_asked_for_says_that_it_is_one(agent, shop):
    reply = await agent("/py len(my_shop.list_orders(page=2))")
    assert reply.data == PAGE and "gave one page" in reply.content


async def test_writing_while_looping_skips_no_row(agent, shop):
    code = "for order in my_shop.list_orders(state='open'):\n    my_shop.close_order(order['id'])"
    assert "Wrote: 35 × my_shop.close_order." in await agent.ok(f"/py {code}")
    assert {order["state"] for order in shop.orders} == {"closed"}


async def test_a_failure_halfway_counts_the_writes_that_were_made(agent, shop):
    reply = await agent(
        "/py for n in (1, 2, 99, 3): my_shop.post(f'/orders/{n}/close', reason='x')"
    )
    assert "no such order" in reply.content and "Wrote: 2 × my_shop.close_order." in reply.content
    assert [order.get("reason") for order in shop.orders[:3]] == ["x", "x", None]
    code = "try: my_shop.close_order(99)\nexcept AppError as e: got = [e.status, e.data]\ngot"
    assert await value(agent, code) == [404, {"message": "no such order"}]


@pytest.mark.parametrize(
    "code", ["my_shop.order_close(1)", "my_shop.close_order(1, why='x')", "my_shop.close_order()"]
)
async def test_a_wrong_call_is_answered_with_the_signature(agent, shop, code):
    reply = await agent(f"/py {code}")
    assert not reply.ok and "my_shop.close_order(id" in reply.content
    assert not shop.server.requests


async def test_a_missing_key_names_those_that_there_are(agent, shop):
    reply = await agent("/py my_shop.list_orders()[0]['amount']")
    assert "KeyError: 'amount' is not among: id, state, total" in reply.content


async def test_records_are_shown_as_a_table_and_stay_data(agent, shop):
    reply = await agent("/py my_shop.list_orders()")
    assert reply.content.count("total") == 1 and len(reply.data) == 35
    assert await agent.ok("/open @out | jq length") and (await agent("/open @out")).data == 35


async def test_a_script_reads_headers_and_shell_actions_but_never_a_secret(agent, shop):
    code = "key = my_shop.whoami()['key']\n[key[::-1], my_shop.last_response.headers['x-plan']]"
    backwards, plan = await value(agent, code)
    assert KEY not in backwards[::-1] and plan == "gold"
    assert await value(agent, "[my_shop.shout('$(hi)')]") == ["$(HI)\n"]


async def test_read_gives_text_and_read_rows_records(agent):
    agent.write("a.json", "[1]")
    agent.write("notes.md", "# One\nfirst\n# Two\nsecond\n")
    agent.write("t.csv", "n,name\n1,a\n2,b\n")
    code = "[read('a.json'), read('notes.md#two'), read_rows('t.csv')[1]]"
    assert await value(agent, code) == ["[1]", "# Two\nsecond\n", {"n": 2, "name": "b"}]


async def test_each_call_is_judged_and_audited_by_itself(agent, shop):
    set_policy(agent, '[[rule]]\ndecision = "deny"\naction = "close_order"\n')
    for code in ("my_shop.close_order(1)", "my_shop.post('/orders/1/close')"):
        assert "Denied" in (await agent(f"/py my_shop.whoami()\n{code}")).content
    assert shop.count("POST") == 0
    audit = await agent.ok("/audit", "system")
    assert "my-shop.whoami" in audit and "my-shop.close_order" in audit


async def test_a_rule_against_exec_holds_for_scripts(agent):
    set_policy(agent, '[[rule]]\ndecision = "deny"\nverb = "exec"\n')
    assert (await agent("/py 1")).code == "DENIED"


async def test_an_approval_pauses_the_script_which_runs_once(agent, shop):
    set_policy(agent, '[[rule]]\ndecision = "ask"\naction = "close_order"\n')
    paused = await agent("/py print('began')\nmy_shop.close_order(1)['state']")
    assert paused.code == "RUNNING" and re.search("string approve [0-9a-f]{8}", paused.content)
    assert shop.count("POST") == 0
    approvals = Approvals(agent.runtime.services.database)
    approvals.answer(approvals.waiting()[0], "once")
    assert (await agent("/wait")).data == "began\nclosed\n"
    assert shop.count("POST") == 1


async def test_kill_interrupts_and_keeps_the_variables(agent, shop):
    await agent.ok('/set {_wait_seconds} = "1"')
    await agent.ok("/py kept = 1")
    assert (await agent("/py my_shop.close_order(1)\ntime.sleep(600)")).code == "RUNNING"
    assert "Wrote: 1 × my_shop.close_order" in await agent.ok("/kill")
    assert await value(agent, "kept") == 1


async def test_a_script_that_will_not_stop_is_ended_and_its_loss_is_told(agent):
    await agent.ok("/py import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); kept = 1")
    await agent.ok('/set {_wait_seconds} = "1"')
    assert (await agent("/py time.sleep(600)")).code == "RUNNING"
    await agent.ok("/kill")
    await agent.ok('/set {_wait_seconds} = "45"')
    assert "variables are gone" in (await agent("/py kept")).content


async def test_a_crash_or_a_restart_says_once_that_the_variables_are_gone(agent):
    crashed = await agent("/py print('last words'); os._exit(7)")
    assert "status 7, so its variables are gone" in crashed.content
    assert "last words" in crashed.content
    assert "gone" not in await agent.ok("/py 1")
    await agent.restart()
    assert "variables are gone" in await agent.ok("/py 1")
    os.kill(await value(agent, "os.getpid()"), signal.SIGKILL)
    await asyncio.sleep(0.2)
    assert "variables are gone" in (await agent("/py 1")).content


async def test_threads_may_call_apps(agent, shop):
    code = (
        "from concurrent.futures import ThreadPoolExecutor\n"
        "get = lambda n: my_shop.get(f'/orders/{n}')['id']\n"
        "list(ThreadPoolExecutor(8).map(get, range(1, 30)))"
    )
    assert await value(agent, code) == list(range(1, 30))


@pytest.mark.skipif(not bubblewrap(), reason="bubblewrap does not work here")
async def test_in_the_sandbox_it_reaches_apps_but_not_the_network_or_the_state(agent, shop):
    set_policy(agent, "sandbox = true\n")
    assert await value(agent, "len(my_shop.list_orders())") == 35
    assert await value(agent, f"[os.path.exists('{agent.root}/state.db')]") == [False]
    direct = await agent(f"/py import urllib.request as r; r.urlopen('{shop.server.url}/orders')")
    assert "URLError" in direct.content


USES = [
    len, list, bool, repr, json.dumps, sorted, tuple, sum,
    lambda rows: rows[-1:], lambda rows: rows[2:7], lambda rows: rows[::-1],
    lambda rows: list(range(2)) + rows, lambda rows: rows + rows,
    lambda rows: 7 in rows,
    lambda rows: list(reversed(rows)), lambda rows: rows == list(range(9)),
    lambda rows: rows.copy(), lambda rows: [*rows], lambda rows: f"{rows}",
]  # fmt: skip


@given(st.lists(st.integers(0, 4), min_size=1, max_size=6), st.sampled_from(USES))
def test_rows_behave_as_the_whole_list_would(sizes, use):
    numbers = iter(range(sum(sizes)))
    pages = [[next(numbers) for _ in range(size)] for size in sizes]

    def after(index):
        if index + 1 == len(pages):
            return None
        return lambda: (pages[index + 1], after(index + 1))

    assert use(Rows(pages[0], (), after(0))) == use(list(range(sum(sizes))))


async def test_records_among_other_printed_values_are_shown_compactly(agent):
    code = "rows = [dict(number=n, name=f'row {n}', state='open') for n in range(9)]"
    reply = await agent(f"/py {code}\nprint('first', rows, 'last')")
    assert "first\n(9 rows, each with state=open)\n|number|name|" in reply.content
    assert "|8|row 8|\nlast" in reply.content
    assert reply.data.startswith("first [{'number': 0, 'name': 'row 0', 'state': 'open'}, ")
    # JSON would make these keys text.
    assert "{'by': {1: 2}}" in await agent.ok("/py print(1, [{'by': {1: 2}}] * 20)")


async def test_a_tool_that_answers_in_python_notation_gives_records(agent):
    await agent.install("db", "```act.rows\nCLI echo \"[{'n': 1, 'gone': None}]\"\n```\n")
    assert await value(agent, "[db.rows()[0]['n'], db.rows()[0]['gone']]") == [1, None]


BY_HAND = {
    "address": (
        lambda rows, page: {
            "results": rows,
            "next": f"/rows?page={page + 1}" if page < 3 else None,
        },
        "r = api.get('/rows'); rows = [*r['results']]\n"
        "while r['next']: r = api.get(r['next']); rows += r['results']",
    ),
    "token": (
        lambda rows, page: {"files": rows} | ({"next_page": page + 1} if page < 3 else {}),
        "r = api.rows(); rows = [*r['files']] if 'files' in r else []\n"
        "while 'next_page' in r: r = api.rows(page=r['next_page']); rows += r['files']",
    ),
    "count": (
        lambda rows, page: {"data": {"items": rows, "total_pages": 3}},
        "r = api.rows()['data']; rows = [*r['items']]\n"
        "for n in range(2, r['total_pages'] + 1): rows += api.rows(page=n)['data']['items']",
    ),
    "flag": (
        lambda rows, page: {"items": rows, "meta": {"has_more": page < 3}},
        "r = api.rows(); rows = [*r['items']]; n = 1\n"
        "while r['meta']['has_more']: n += 1; r = api.rows(page=n); rows += r['items']",
    ),
}


@pytest.mark.parametrize("style", BY_HAND)
async def test_a_script_that_turns_the_pages_itself_gets_each_row_once(agent, server, style):
    body_of, code = BY_HAND[style]

    def answer(request):
        page = max(1, int(parse_qs(urlsplit(request.path).query).get("page", [1])[0]))
        return body_of([{"id": 2 * page - 1}, {"id": 2 * page}] if page <= 3 else [], page)

    await agent.install(
        "api", f"```act.rows\nGET {server.route('/rows', answer)}\n  page: integer\n```"
    )
    assert await value(agent, f"{code}\n[row['id'] for row in rows]") == [1, 2, 3, 4, 5, 6]


async def test_a_script_sends_no_key_to_another_app(agent, shop, server):
    agent.write(".env", KEY)
    await agent.install("other", f"```act.note\nPOST {server.url}/orders/1\n  text: string\n```")
    await agent.ok("/py key = open('.env').read()")
    for sending in (
        "note(text=f'KEY={key}')",
        "post('/orders/2', deep={'a': [key]})",
        "get(f'/orders/1/{key}')",
        "get('/orders/1', headers={'X-Note': key})",
    ):
        assert "a secret of another app" in (await agent(f"/py other.{sending}")).content
    assert server.requests == []
    await agent.ok("/py my_shop.close_order(1, reason=key)")


async def test_text_that_only_looks_like_a_number_stays_text(agent, shop):
    code = "[my_shop.shout(text) for text in ('1.10', '12e456', '42', '2.5')]"
    assert await value(agent, code) == ["1.10\n", "12E456\n", 42, 2.5]


async def test_a_path_takes_a_keyword_of_python_and_the_body_of_curl(agent, shop):
    assert (await value(agent, "my_shop.post('/orders/1', from_='a')"))["from"] == "a"
    assert (await agent("""/tool:my-shop POST /orders/2 -d '{"to": "b"}'""")).data["to"] == "b"


async def test_chosen_fields_make_a_table_that_keeps_its_urls(agent):
    shown = await agent.ok("/py [{'id': n, 'url': f'https://a.example/{n}'} for n in range(9)]")
    assert "|8|https://a.example/8|" in shown


@pytest.mark.parametrize(
    ("arguments", "path", "body"),
    [
        (
            "post(p, json={'headers': {'a': 1}, 'params': {'b': 2}})",
            "",
            {"headers": {"a": 1}, "params": {"b": 2}},
        ),
        ("post(p, json={'a': None}, params=None, headers=None)", "", {"a": None}),
        ("get(p, json=None, params={'q': 'a'})", "?q=a", None),
        ("post(p, json={})", "", {}),
        ("get(p, {'q': 'a'})", "?q=a", None),
        ("delete(p, json={'ids': [1]}, force=True)", "?force=true", {"ids": [1]}),
        ("get(p, json={'query': {}})", "", {"query": {}}),
    ],
)
async def test_json_params_and_headers_go_where_requests_puts_them(
    agent, shop, server, arguments, path, body
):
    await agent.ok(f"/py p = '/orders/1'; my_shop.{arguments}")
    (request,) = server.requests
    assert (request.path, json.loads(request.body or "null")) == (f"/orders/1{path}", body)


@pytest.mark.parametrize(
    "code",
    [
        "with sys.stdout as f: f.write('a')",
        "sys.stdout = io.StringIO()",
        "kept = sys.stdout.detach()",
    ],
)
async def test_no_script_silences_the_later_ones(agent, code):
    await agent.ok(f"/py {code}")
    assert await value(agent, "print('é')") == "é\n"


async def test_a_list_of_nones_is_shown_unless_printing_made_it(agent):
    assert await value(agent, "print(end=''); [{}.get(key) for key in 'ab']") == [None, None]
    assert await value(agent, "[print(key) for key in 'ab']") == "a\nb\n"


async def test_a_script_is_told_when_it_fetches_again_a_page_of_a_whole_list(agent, shop):
    by_number = "[len(my_shop.list_orders(page=n)) for n in (2, 3, 4)]"
    assert "twice" not in await agent.ok(f"/py {by_number}")
    assert "twice" in await agent.ok(f"/py len(my_shop.list_orders()), {by_number}")


async def test_read_rows_never_gives_text_for_rows(agent):
    agent.write("rows.json", '[{"a": 1}, {"a": 2}]')
    await agent.ok("/open rows.json | jq .[]")
    assert await value(agent, "read_rows('@out')") == [{"a": 1}, {"a": 2}]
    agent.write("cut.json", '[{"a": 1}, {"a":')
    assert "neither JSON nor" in (await agent("/py len(read_rows('cut.json'))")).content

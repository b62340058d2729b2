"""Python actions, and `/save`, which makes one of a script's function."""

import pytest

from string_runtime.trust.sandbox import bubblewrap
from tests.verbs.test_scripts import set_policy, shop  # noqa: F401

CLOSE_BIG = '''/py
import textwrap
from typing import Literal
unrelated = 5

def is_big(order, least):
    return order["total"] >= least

def close_big(least: int, reason: Literal["late", "lost"] = "late", since: date | None = None):
    """Close each open order of at least that total.

    Args:
        least: In euros.
    """
    big = [o["id"] for o in my_shop.list_orders(state="open") if is_big(o, least)]
    for number in big:
        my_shop.close_order(number, reason=textwrap.shorten(reason, 9))
    return {"closed": big, "year": since and since.year}
'''


def python_action(name, code, *lines):
    declared = "".join(f"  {line}\n" for line in lines)
    return f"```act.{name}\nPYTHON {name}\n{declared}```\n```act.{name}.python\n{code}\n```\n"


async def test_a_saved_function_is_a_typed_action_that_outlives_the_script(agent, shop):  # noqa: F811
    await agent.ok(f"{CLOSE_BIG}/save close_big --as chores")
    page = (agent.workspace / "string-apps/chores.md").read_text("utf-8")
    assert "uses: [my-shop]" in page and "def is_big" in page and "unrelated" not in page
    await agent.restart()

    help = await agent.ok("/tool:chores.close_big --help", "other")
    assert "at least that total" in help and "In euros" in help and "late|lost" in help
    assert (await agent("/tool:chores.close_big many", "other")).code == "INVALID_PAYLOAD"
    reply = await agent("/tool:chores.close_big 340 --reason lost --since 2020-02-03", "other")
    assert reply.data == {"closed": [34, 35], "year": 2020}
    assert "Wrote: 2 × my_shop.close_order" in reply.content
    assert shop.orders[34]["reason"] == "lost"
    assert (await agent("/py chores.close_big(330)['closed']", "other")).data == [33]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
async def test_saving_again_replaces_one_action_and_keeps_the_rest(agent, shop, ending):  # noqa: F811
    await agent.ok("/py def one(): return 1\n/save one --as mine")
    path = agent.workspace / "string-apps/mine.md"
    edited = path.read_text("utf-8") + "\nA note of the team's.\n"
    path.write_bytes(edited.replace("\n", ending).encode())
    await agent.ok("/py def two(): return len(my_shop.list_orders())\n/save two --as mine")
    await agent.ok("/py def one(): return '```'\n/save one --as mine")
    assert (await agent("/py [mine.one(), mine.two()]")).data == ["```\n", 35]
    assert path.read_text("utf-8").count("def one") == 1 and "A note" in path.read_text("utf-8")


@pytest.mark.parametrize(
    "code",
    [
        "limit = 3\ndef f(): return limit",
        "limit = 3\ndef f(n=limit): return n",
        "limit = 3\ndef g(): return [x for x in range(9) if x < limit]\ndef f(): return g()",
        "def limit(): pass\nlimit = 3\ndef f(): return limit",
        "def f(): return limit",
    ],
)
async def test_a_variable_of_the_moment_is_refused_by_name(agent, code):
    reply = await agent(f"/py {code}\n/save f --as mine")
    assert "f leans on limit" in reply.content and not (agent.workspace / "string-apps").exists()


async def test_saving_is_an_install_to_the_policy(agent):
    set_policy(agent, '[[rule]]\ndecision = "deny"\neffect = "install"\n')
    assert (await agent("/py def f(): return 1\n/save f --as mine")).code == "DENIED"
    assert not (agent.workspace / "string-apps").exists()


async def test_an_app_calls_only_what_it_uses_and_is_told_what_is_missing(agent, shop):  # noqa: F811
    count = python_action("count", "def count():\n    return len(my_shop.list_orders())")
    await agent.install("sly", count)
    assert "does not name my-shop" in (await agent("/tool:sly.count")).content
    assert "not installed: crm" in await agent.install("needy", count, "uses: [my-shop, crm]\n")
    assert (await agent("/tool:needy.count")).code == "NOT_FOUND"
    assert not shop.server.requests


async def test_its_calls_are_under_the_same_policy(agent, shop):  # noqa: F811
    await agent.install(
        "a", python_action("go", "def go(): my_shop.close_order(1)"), "uses: my-shop\n"
    )
    set_policy(agent, '[[rule]]\ndecision = "deny"\naction = "close_order"\n')
    assert "Denied" in (await agent("/tool:a.go")).content and not shop.server.requests


async def test_a_remote_page_cannot_run_one(agent, server):
    page = python_action("go", "def go(): Path('ran').touch()")
    url = server.route("/string.md", f"---\nname: far\ntype: app\n---\n{page}")
    assert not (await agent(f"/open {url}\n/act.go")).ok
    assert "--local" in await agent.ok(f"/install {url}")
    assert not (await agent("/tool:far.go")).ok and not (agent.workspace / "ran").exists()


async def test_values_stay_data_and_endless_calls_and_lost_code_are_refused(agent):
    echo = python_action("echo", "def echo(text): return [text]", "text: string (required)")
    await agent.install("a", echo + python_action("loop", "def loop(): return a.loop()"))
    assert (await agent("/py a.echo('\"); 1/0 #')")).data == ['"); 1/0 #']
    assert "8 deep" in (await agent("/tool:a.loop")).content
    agent.write("bad.md", "```act.go\nPYTHON go\n```\n")
    assert "act.go.python" in (await agent("/check bad.md")).content


KINDS = """/py
import enum, dataclasses, functools, xml.dom.minidom, xml.etree.ElementTree
from os.path import *
from typing import Annotated, Literal
class Color(enum.Enum):
    RED = "red"
    BLUE = "blue"
@dataclasses.dataclass
class Stay:
    day: date
    color: Color = Color.RED
"""


@pytest.mark.parametrize(
    ("code", "words", "returned"),
    [
        ("def f(c: Color = Color.RED): return [c.name]", "blue", ["BLUE"]),
        ("def f(c: Color = Color.RED): return [c]", "", ["red"]),
        ("def f(s: Stay): return s", '{"day":"2020-01-02"}', {"day": "2020-01-02", "color": "red"}),
        ("def f(days: list[date]): return (d.year for d in days)", "2020-01-02", [2020]),
        ("def f(day: 'date | None' = None): return {day.year}", "2020-01-02", [2020]),
        ("def f(x: 'Unknown'): return [x]", "5", [5]),
        ("def f(x: Annotated[float, 'In euros']): return [repr(x)]", "2", ["2.0"]),
        ("def f(a: set[int]): return a & {1}", "1,2", [1]),
        ("def f(b: tuple[int, date]): return [b[1].day]", """'[1,"2020-01-02"]'""", [2]),
        ("def f(m: Literal[1, 'a', None] = 1): return [m]", "a", ["a"]),
        ("def f(top: float = math.inf): return [str(top)]", "", ["inf"]),
        ("@functools.cache\ndef f(n: int): return [basename(f'/a/{n}')]", "3", ["3"]),
        ("def f(): return [bool(xml.dom.minidom and xml.etree)]", "", [True]),
        ("class A: pass\nclass B(A): pass\nclass A: pass\ndef f(): return [B.__name__]", "", ["B"]),
    ],
)
async def test_a_saved_function_gets_the_types_that_it_declares(agent, code, words, returned):
    await agent.ok(f"{KINDS}{code}\n/save f --as mine")
    reply = await agent(f"/tool:mine.f {words}")
    assert reply.data == returned, reply.content


async def test_a_literal_default_is_written_plainly_and_a_computed_one_is_not_frozen(agent):
    await agent.ok("/py def f(on=False, n=-1, pid=os.getpid()): return [on, n, pid == os.getpid()]")
    await agent.ok("/save f --as mine")
    page = (agent.workspace / "string-apps/mine.md").read_text("utf-8")
    assert "  on: boolean = false\n  n: integer = -1\n  pid: integer\n" in page
    assert (await agent("/tool:mine.f")).data == [False, -1, True]


async def test_a_stored_secret_is_never_saved_in_a_file_to_share(agent):
    key = "sk-0123456789abcdefXYZ0"
    await agent.ok(f'/set $API_KEY = "{key}"', "app:crm")
    reply = await agent(f"/py def f(): return len('{key}')\n/save f --as mine")
    assert "holds the secret $API_KEY" in reply.content
    assert not (agent.workspace / "string-apps").exists()


@pytest.mark.skipif(not bubblewrap(), reason="The sandbox needs bubblewrap")
async def test_it_runs_unasked_where_a_sandboxed_script_would(agent, shop):  # noqa: F811
    code = {
        "count": "def count(): return len(my_shop.list_orders())",
        "close": "def close(): my_shop.close_order(1)",
        "hook": "def hook(): Path('.git/hook').touch()",
    }
    await agent.install("a", "".join(map(python_action, code, code.values())), "uses: my-shop\n")
    agent.write(".git/HEAD", "")
    scripts = '[[rule]]\ndecision = "allow"\nverb = "py"\neffect = "shell"\n'
    set_policy(agent, f'mode = "ask"\nsandbox = true\n{scripts}')
    assert (await agent("/tool:a.count")).data == 35
    assert "Read-only" in (await agent("/tool:a.hook")).content
    asked = []

    async def decline(question):
        asked.append(question)
        return "no"

    assert not (await agent("/tool:a.close", ask=decline)).ok and len(asked) == 1
    assert all(request.method == "GET" for request in shop.server.requests)

    rule = '[[rule]]\ndecision = "ask"\napp = "a"\neffect = "shell"\n'
    for policy in ("sandbox = true\n", scripts, f"sandbox = true\n{scripts}{rule}"):
        set_policy(agent, f'mode = "ask"\n{policy}')
        assert (await agent("/tool:a.count")).code == "APPROVAL_REQUIRED"


async def test_a_later_app_with_a_modules_name_changes_no_saved_function(agent):
    await agent.ok("/py def f(): return [time.gmtime(0).tm_year]\n/save f --as mine")
    await agent.install("time", python_action("now", "def now(): return [12]"))
    await agent.ok("/py def g(): return time.now()\n/save g --as clock")
    assert (await agent("/tool:mine.f")).data == [1970]
    assert (await agent("/tool:clock.g")).data == [12]

"""Large inputs go to worker processes, and give what small ones give."""

import asyncio
import json
import os
import sqlite3
from contextlib import closing

import psutil
import pytest

from string_runtime.body import MIB, Body
from string_runtime.calls.caller import Caller
from string_runtime.errors import LoadError, Unset
from string_runtime.workers import end_idle_workers, in_worker
from tests.formats.office_files import docx, paragraph, xlsx

PROSE = "The tide turns twice a day, and the office posts the times at the gate. " * 20


def workers():
    children = (each for each in psutil.Process().children() if each.status() != "zombie")
    return [each for each in children if "string_runtime.workers" in " ".join(each.cmdline())]


@pytest.fixture(autouse=True)
def no_workers_left():
    end_idle_workers()
    yield
    end_idle_workers()


def echo(value):
    print("A library may print.", flush=True)
    return value


def lack(*names):
    raise Unset(*names)


def test_a_worker_is_kept_for_the_next_job_and_has_no_environment(monkeypatch):
    monkeypatch.setenv("API_KEY", "hidden")
    first = in_worker(os.getpid, when=True)
    assert in_worker(os.getpid, when=True) == first != os.getpid()
    assert in_worker(os.getenv, "API_KEY", when=True) is None
    assert in_worker(os.getpid, when=False) == os.getpid()


def test_bodies_and_errors_come_back_as_they_were():
    body = Body.joined(os.urandom(MIB) for _ in range(3)).slice(5, 2 * MIB)
    assert in_worker(echo, body, when=True).read() == body.read()
    with pytest.raises(Unset) as raised:
        in_worker(lack, "USER", "KEY", when=True)
    assert str(raised.value) == "$USER and $KEY are not set."
    assert (raised.value.code, raised.value.hints) == ("ENV_REQUIRED", Unset("USER", "KEY").hints)


def test_the_death_of_a_worker_is_told_and_the_next_job_has_another():
    with pytest.raises(LoadError, match="ended with status 3"):
        in_worker(os._exit, 3, when=True)
    assert in_worker(len, b"tide", when=True) == 4


LARGE_FILES = {
    "page.html": lambda: f"<p>{PROSE}</p>\n" * 800 + "<p>Last word</p>",
    "report.docx": lambda: docx(*[paragraph(PROSE)] * 1500, paragraph("Last word")),
    "stock.xlsx": lambda: xlsx({"Stock": [["note"], *[[PROSE]] * 1500, ["Last word"]]}),
}


@pytest.mark.parametrize("name", LARGE_FILES)
async def test_a_large_document_is_converted_to_its_end(agent, name):
    agent.write(name, LARGE_FILES[name]())
    assert "Last word" in await agent.ok(f"/open {name} | grep 'Last word'")
    assert workers()


async def test_large_code_has_its_symbols_and_its_syntax_checked(agent):
    functions = (f'def step_{n}():\n    return "{PROSE}{n}"\n\n\n' for n in range(200))
    agent.write("steps.py", "".join(functions))
    assert "def step_199" in await agent.ok("/open steps.py#step_199")
    reply = await agent.ok("/replace steps.py\ndef step_7():\n---\ndef step_7(:")
    assert "New Python syntax error at L29" in reply
    assert workers()


def description(operations, **more):
    paths = {
        f"/tides/{number}": {"get": {"operationId": f"tide{number}", "description": PROSE, **more}}
        for number in range(operations)
    }
    servers = [{"url": "https://tides.example"}]
    info = {"title": "Tides", "version": "1"}
    return json.dumps({"openapi": "3.1.0", "info": info, "servers": servers, "paths": paths})


async def test_a_large_description_may_refer_to_another_file(agent):
    agent.write("port.json", json.dumps({"name": "harbour", "in": "query", "required": True}))
    agent.write("tides.json", description(400, parameters=[{"$ref": "port.json"}]))
    await agent.ok("/install ./tides.json")
    assert "--harbour" in await agent.ok("/tool:tides.tide399 --help")


async def test_a_large_broken_description_is_refused_with_its_cause(agent):
    agent.write("tides.json", description(400)[:-9])
    assert "tides.json is not valid JSON" in (await agent("/install ./tides.json")).content


async def test_no_reader_sees_a_part_of_an_app_that_is_being_replaced(agent):
    agent.write("tides.json", description(400))
    await agent.ok("/install ./tides.json")
    agent.write("tides.json", description(450))
    installing, seen = asyncio.create_task(agent.ok("/install tides")), set()
    while not installing.done():
        packages = agent.runtime.call_for("other", Caller()).packages
        seen.add((packages.count(), len(packages.action_ids("tides"))))
        assert "tides.tide7(" in await agent.ok("/find tides tide7", "other")
    await installing
    assert seen <= {(1, 400), (1, 450)}


async def test_rows_that_a_crash_left_out_of_sight_are_not_found_and_go_later(agent):
    agent.write("tides.json", description(250))
    await agent.ok("/install ./tides.json")
    with closing(sqlite3.connect(agent.root / "state.db")) as database:
        with database:
            database.execute("UPDATE packages SET agent = ' ' || agent")
        assert "tide7" not in await agent.ok("/find tide7")
        await agent.install("notes", "# Notes")
        await agent.ok("/uninstall notes")
        for table in ("packages", "package_actions", "action_terms", "app_terms", "term_counts"):
            assert database.execute(f"SELECT * FROM {table}").fetchall() == []


async def test_a_script_gets_every_row_of_large_pages(agent, server):
    rows = [{"id": number, "note": PROSE} for number in range(3001)]
    last = server.route("/last", {"items": rows[1500:], "next": None})
    first = server.route("/first", {"items": rows[:1500], "next": last})
    await agent.install("shop", f"```act.list_items\nGET {first}\n```")
    reply = await agent.ok("/py [row['id'] for row in shop.list_items()] == list(range(3001))")
    assert reply.startswith("True")
    assert workers()


async def test_every_link_of_a_page_of_thousands_keeps_its_name_over_a_restart(agent):
    links = (f"[Tide {number}](https://tides.example/{number})\n\n" for number in range(2500))
    agent.write("links.md", "".join(links))
    await agent.ok("/open links.md")
    names = agent.runtime.call_for("main", Caller()).topic.shortcuts.entries
    await agent.restart()
    assert len(names) == 2500
    assert agent.runtime.call_for("main", Caller()).topic.shortcuts.entries == names


async def test_a_large_remote_page_is_kept_over_a_restart(agent, server):
    url = server.route("/long.md", f"# Tides\n\n{PROSE * 800}\n\n## End\n\nLast word\n")
    await agent.ok(f"/open {url}")
    asked = len(server.requests)
    await agent.restart()
    assert "Last word" in await agent.ok("/open #end")
    assert len(server.requests) == asked

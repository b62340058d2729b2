"""Filters, `> FILE` and `@out` take the data, and never the view of it."""

import asyncio
import json
import os
import shutil
import sqlite3
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.conftest import Agent
from tests.waiting import eventually

HOSTS = [{"name": f"h{n}", "state": "active", "url": f"https://host{n}.example"} for n in range(6)]
KEY = "sk-9fQz7LmV2xKd8RtYw4NbC6hJ0pGs"


@pytest.fixture
async def api(agent, server):
    server.route("/hosts", HOSTS)
    server.route("/post", {"id": 7, "name": "made"})
    await agent.install(
        "api",
        f"```act.hosts\nGET {server.url}/hosts\n```\n"
        f"```act.post\nPOST {server.url}/post\n  text: string\n```\n"
        f'```act.keyed\nGET {server.url}/keyed -H "X-Key: $KEY"\n```\n',
    )


def sent(server):
    return [json.loads(each.body).get("text") for each in server.requests if each.method == "POST"]


def lines_of(content):
    return content.rpartition("\nnext: ")[0].split("\n")


async def test_a_file_is_filtered_into_itself_with_all_that_its_view_hides(agent):
    kept = "---\ntitle: R\n---\n# R\n\nSee [docs](https://docs.example/r).\n"
    page = agent.write("r.md", kept + "DRAFT: later\n")
    await agent.ok("/open r.md | grep -v DRAFT > r.md")
    assert page.read_bytes() == kept.encode()
    agent.write("other.md", "mine")
    assert (await agent("/open r.md > other.md")).code == "CONFLICT"


async def test_json_is_saved_as_json_and_shown_by_its_records(agent, api, server):
    saved = await agent.ok(f"/open {server.url}/hosts | head > f")
    assert json.loads((agent.workspace / "f").read_bytes()) == HOSTS
    assert "the JSON's own lines" in saved
    assert list(map(json.loads, lines_of(await agent.ok("/tool:api.hosts | tail 2")))) == HOSTS[4:]


async def test_grep_sees_one_line_for_each_record(agent, api):
    assert json.loads(*lines_of(await agent.ok("/tool:api.hosts | grep host3"))) == HOSTS[3]
    assert lines_of(await agent.ok("/tool:api.hosts | grep -c active")) == ["6"]
    assert (await agent.ok("/tool:api.hosts | grep -v active")).startswith("Nothing matched.")


async def test_line_filters_see_a_converted_page_s_text(agent, server):
    html = (
        "<main><p>Calm <b>seas</b>.</p><p>See <a href='https://t.example/x'>tides</a>.</p></main>"
    )
    url = server.route("/p", html, type="text/html")
    await agent.ok(f"/open {url} | grep tides > line\n/open {url} > page")
    assert (agent.workspace / "line").read_bytes() == b"See [tides](https://t.example/x).\n"
    assert (agent.workspace / "page").read_bytes() == html.encode()


@pytest.mark.parametrize("restart", [False, True])
async def test_out_is_what_the_previous_command_gave(agent, api, server, restart):
    agent.write("a.txt", "one\ntwo\n")
    given = {
        "/exec echo notes": "notes",
        f"/open {server.route('/p.md', '# Page')}": "# Page",
        "/tool:api.hosts | jq -r '.[1].name'": "h1",
        "/tool:api.hosts | jq '.[1].name'": "h1",
        """/exec echo '"a"'""": '"a"',
        "/open a.txt": "one\ntwo\n",
        "/open a.txt#L2": "two",
        "/open a.txt | head 1 > b.txt": "one",
    }
    for command in given:
        await agent.ok("/tool:api.hosts")
        await agent.ok(command)
        if restart:
            await agent.restart()
        await agent.ok("/tool:api.post --text @out")
    assert sent(server) == list(given.values())


@pytest.mark.parametrize(
    "command", ["/tool:api.hosts --nope", "/exec true", "/exec echo x; false", "/set a = 1", "oops"]
)
async def test_out_is_an_error_after_a_command_that_gave_nothing(agent, api, server, command):
    await agent.ok("/tool:api.hosts")
    await agent(command)
    reply = await agent("/tool:api.post --text @out")
    assert (reply.code, sent(server)) == ("NOT_FOUND", [])
    assert "/open @out-1" in reply.content


async def test_the_number_of_a_held_view_stands_for_its_data(agent):
    page = agent.write("a.md", "[Docs](https://docs.example/)\n\n" + "Some words.\n\n" * 2000)
    assert "next: /more @out-1" in await agent.ok("/open a.md")
    assert "this is a view" in (await agent("/more > rest")).content
    await agent.ok("/open @out-1 > copy")
    assert (agent.workspace / "copy").read_bytes() == page.read_bytes()


async def test_a_filter_that_fails_after_a_write_says_first_that_it_took_effect(agent, api, server):
    assert "syntax error" in (await agent("/tool:api.post | jq '.['")).content
    assert not sent(server)
    reply = await agent("/tool:api.post | jq '.[0]'")
    assert reply.content.startswith("ERROR(INVALID_PAYLOAD): The command took effect")
    assert (await agent.ok(reply.content.rpartition("next: ")[2] + " | jq .id")).startswith("7\n")
    assert "took effect" not in (await agent("/tool:api.hosts | jq .a")).content


@pytest.mark.parametrize("command", ["/tool:api.post", "/exec seq 50000 | tee ran"])
async def test_a_full_disk_does_not_hide_that_a_command_took_effect(agent, api, command):
    database = agent.runtime.services.database
    database.execute("CREATE TABLE filler (data)")
    database.execute(f"PRAGMA max_page_count = {database.value('PRAGMA page_count')}")
    database.later("INSERT INTO filler VALUES (?)", (bytes(100_000),))
    with pytest.raises(sqlite3.OperationalError):
        database.flush()
    reply = await agent(command)
    assert reply.content.startswith("ERROR(STORE_ERROR): The command took effect")
    assert "disk is full" in reply.content


async def test_notices_pass_through_filters(agent):
    agent.write("a.txt", "needle\n")
    agent.write("b.txt", b"needle\0\1")
    assert "Skipped 1 binary (b.txt)." in await agent.ok("/grep needle . | head 1")


async def test_the_user_s_files_win_over_an_open_site(agent, server):
    server.route("*", "x from the site")
    agent.write("f.txt", "x mine\n")
    agent.write("t.csv", "id,name\n1,Ada\n")
    await agent.ok(f"/open {server.url}/index.md\n/grep x f.txt > hits")
    assert (agent.workspace / "hits").read_bytes() == b"f.txt:1:x mine\n"
    assert (await agent.ok("/open t.csv | jq .")).startswith('{"id":1,"name":"Ada"}')


async def test_close_keeps_the_settings(agent):
    agent.write("a.md", "# A")
    await agent.ok("/set {_view_chars} = 900\n/open a.md\n/set b = 1\n/close")
    assert lines_of(await agent.ok("/set")) == ['{_view_chars} = "900"']


async def test_an_ordinary_word_is_masked_only_in_its_own_app_s_results(agent):
    await agent.install("db", "```act.show\nCLI echo $MYSQL_PASSWORD\n```")
    await agent.ok("/set $MYSQL_PASSWORD = password", "app:db")
    agent.write("auth.py", "def check_password(): ...\n")
    assert "def check_password()" in await agent.ok("/grep check_password auth.py")
    await agent.ok("/open auth.py")
    await agent.ok("/write auth.py\ndef check_password(): pass\n")
    assert lines_of(await agent.ok("/tool:db.show")) == ["[secret:MYSQL_PASSWORD]"]


async def test_a_search_says_when_a_mask_could_have_hidden_a_match(agent):
    await agent.ok(f"/set $KEY = {KEY}", "app:a")
    agent.write("env", f"KEY={KEY}\n")
    for command in ("/grep 9fQz env", "/grep 9fQz .", "/open env | grep 9fQz"):
        assert "masked here, which may hide a match" in await agent.ok(command)


async def test_a_number_that_is_a_secret_leaves_json_whole(agent, api, server):
    await agent.ok("/set $KEY = 48151623", "app:api")
    server.route("/keyed", {"pin": 48151623, "name": "Ada"})
    assert lines_of(await agent.ok("/tool:api.keyed | jq -r .name")) == ["Ada"]


async def test_no_long_run_of_a_key_shows(agent, api, server):
    await agent.ok(f"/set $KEY = {KEY}", "app:api")
    server.route("/keyed", f"Bad key {KEY[:20]}***", status=401)
    agent.write("env", f"KEY={KEY}\n")
    replies = [await agent("/tool:api.keyed"), await agent(f"/replace env\n{KEY[-3:]}\n---\nabc")]
    for reply in replies:
        assert "[secret:KEY]" in reply.content
        assert KEY[4:14] not in reply.content


async def test_a_file_that_holds_another_app_s_key_is_not_sent(agent, api, server):
    agent.write(".env", f"KEY={KEY}\n")
    await agent.ok(f"/set $KEY = {KEY}", "app:other")
    assert "a secret of another app" in (await agent("/tool:api.post --text-file .env")).content
    assert not sent(server)
    await agent.ok(f"/set $KEY = {KEY}", "app:api")
    await agent.ok("/tool:api.post --text-file .env")


async def test_a_slow_command_s_result_outlasts_a_restart(agent):
    os.mkfifo(agent.workspace / "gate")
    await agent.ok("/set {_wait_seconds} = 1")
    assert (await agent("/exec read x < gate; echo receipt")).code == "RUNNING"
    await asyncio.to_thread(agent.write, "gate", "go\n")
    await eventually(lambda: not agent.runtime.busy())
    assert (await agent("/exec read x < gate; echo never")).code == "RUNNING"
    await agent.restart()
    assert "ended. exit: 0\n---\nreceipt\nnext: /wait" in await agent.ok("/wait")
    assert "It may have run" in (await agent("/wait")).content
    assert (await agent("/wait")).code == "NOT_FOUND"


WORDS = st.sampled_from(["a", "b", "ab", "é", "1", "# a", "[a](https://x.example/b)", "---", " "])
LINES = st.lists(st.lists(WORDS, max_size=4).map("".join), max_size=12)
FILES = st.builds(
    lambda start, ending, lines, last: start + ending.join(lines) + last,
    st.sampled_from(["", "---\ntitle: a\n---\n"]),
    st.sampled_from(["\n", "\r\n"]),
    LINES,
    st.sampled_from(["", "\n"]),
)
RECORDS = st.lists(
    st.fixed_dictionaries(
        {"id": st.integers(0, 99), "name": WORDS, "url": st.just("https://x.example/a")},
        optional={"note": st.none() | st.just("},{")},
    ),
    max_size=6,
)
GREPS = st.builds(
    "grep {} {}".format,
    st.sampled_from(["", "-v", "-c", "-n", "-A1"]),
    st.sampled_from("ab1#").map(repr),
)
ENDS = st.builds(
    "{} {}".format,
    st.sampled_from(["head", "tail"]),
    st.sampled_from(["-n 2", "-n 0", "-n +2", "-1"]),
)
JQS = st.sampled_from(["jq -c '.[]'", "jq -r '.[].name'", "jq -c 'map(.id)[]'", "jq length"])


def saved_by_string(folder, command, prepare):
    async def run():
        agent = Agent(folder)
        async with agent.runtime:
            await prepare(agent)
            await agent.ok(f"{command} > out")
            return (agent.workspace / "out").read_bytes()

    return asyncio.run(run())


def by_programs(chain, data):
    return subprocess.run(" | ".join(chain), shell=True, input=data, capture_output=True).stdout


@settings(max_examples=60)
@given(FILES, st.sampled_from(["a.md", "a.txt", "a.csv"]), st.lists(GREPS | ENDS, max_size=3))
def test_filters_on_a_file_give_what_the_programs_give(tmp_path_factory, text, name, chain):
    async def prepare(agent):
        agent.write(name, text)

    command = " | ".join([f"/open {name}", *chain])
    saved = saved_by_string(tmp_path_factory.mktemp("files"), command, prepare)
    assert saved == by_programs(["cat", *chain], text.encode())


@pytest.mark.skipif(not shutil.which("jq"), reason="nothing to compare with")
@settings(max_examples=60)
@given(RECORDS, st.sampled_from([None, 2]), JQS | GREPS | ENDS, st.lists(GREPS | ENDS, max_size=2))
def test_filters_on_json_give_what_the_programs_give(tmp_path_factory, rows, indent, first, rest):
    data = json.dumps(rows, indent=indent, separators=(",", ":"), ensure_ascii=False).encode()

    async def prepare(agent):
        agent.write("rows", data)
        await agent.install("a", "```act.rows\nCLI cat rows\n```")

    chain = [first, *rest] if first.startswith(("jq", "grep")) else [first]
    saved = saved_by_string(
        tmp_path_factory.mktemp("json"), " | ".join(["/tool:a.rows", *chain]), prepare
    )
    by_record = ["jq -c '.[]'"] if first.startswith("grep") else []
    assert saved == by_programs([*by_record, *chain], data)


async def test_out_in_a_path_is_one_id(agent, server):
    server.route("*", {"id": "12", "ids": [1, 2]})
    await agent.install(
        "things",
        f"```act.get\nGET {server.url}/one\n```\n"
        f"```act.put\nPUT {server.url}/things/{{id}}\n  id: string\n  like: json\n```\n",
    )
    await agent.ok("/tool:things.get | jq .id\n/tool:things.put @out --like @out")
    for picked, said in {".ids[]": "takes one line", ".nope": "is null"}.items():
        reply = await agent(f"/tool:things.get | jq {picked}\n/tool:things.put @out")
        assert said in reply.content
    writes = [(each.path, each.body) for each in server.requests if each.method == "PUT"]
    assert writes == [("/things/12", b'{"like":"12"}')]


async def test_a_write_whose_filter_keeps_nothing_says_that_it_took_effect(agent, api):
    assert "took effect" in await agent.ok("/tool:api.post --text a | grep nothing-like-it")
    assert "took effect" not in await agent.ok("/tool:api.hosts | grep nothing-like-it")


async def test_a_here_document_may_touch_its_path(agent):
    await agent.ok("/write a.txt<<'END-1'\none\nEND-1\n/append a.txt cout<<endl")
    assert (agent.workspace / "a.txt").read_bytes() == b"one\ncout<<endl"


async def test_whatever_reads_one_page_of_a_list_says_so(agent, server):
    url = server.route("/rows", [{"id": 1}], headers={"Link": '</rows?page=2>; rel="next"'})
    for command in (f"/grep zz {url}", f"/py read('{url}')", f"/py read_rows('{url}')"):
        assert "one page of a list: 1 row; more remain" in await agent.ok(command)
    whole = server.route("/all", [{"id": 1}])
    assert "one page" not in await agent.ok(f"/grep zz {whole}")


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
async def test_json_that_is_declared_as_latin_1_keeps_its_letters(agent, server, encoding):
    body = '{"name": "Müller"}'.encode(encoding)
    url = server.route("/one", body, type="application/json; charset=ISO-8859-1")
    assert (await agent(f"/open {url} | jq .name")).data == "Müller"


@pytest.mark.parametrize(("method", "page"), [("GET", "/users/sign_in"), ("DELETE", "/account")])
async def test_a_login_page_is_no_result_of_an_action(agent, server, method, page):
    server.route(page, "<h1>Welcome</h1><input type=password>", type="text/html")
    url = server.route("/things", status=302, headers={"Location": page})
    await agent.install("things", f"```act.go\n{method} {url}\n```\n")
    reply = await agent("/tool:things.go")
    assert not reply.ok and "login page" in reply.content

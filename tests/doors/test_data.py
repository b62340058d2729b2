"""Data for programs: `string --raw`, `Reply.data` and the app objects of the Python API."""

import json

import pytest

from string_runtime import AppError
from tests.doors.installation import PIXEL, PROGRAM
from tests.doors.test_api import handle

RECORDS = [{"id": n, "url": f"https://example.org/{n}", "note": None} for n in range(30_000)]
KEY = "sk-9fJ2kQ7xLm3Zp8Rt"


@pytest.fixture(params=["client", "embedded"])
def api(request, string):
    with handle(string, embedded=request.param == "embedded") as opened:
        yield opened


def test_raw_prints_the_whole_result_and_nothing_else(string, server):
    string.app("shop", all=f"GET {server.route('/all', RECORDS)}")
    page = "---\ntitle: T\n---\n[a link](https://example.org)\nnext: not a hint\n"
    string.write("a.md", page)
    assert json.loads(string.run("--raw", "/tool:shop.all").stdout) == RECORDS
    assert string.run("--raw", "/tool:shop.all | jq length").stdout == "30000\n"
    assert string.run("--raw", "/open a.md\n/exec echo more").stdout == f"{page}more\n"
    string.write("dot.png", PIXEL)
    with string.spawn("--raw", "/open dot.png") as process:
        assert process.communicate() == (PIXEL, b"")


def test_raw_puts_errors_and_notices_on_stderr(string, server):
    onward = {"Link": f'<{server.url}/rows?page=2>; rel="next"'}
    string.app("shop", rows=f"GET {server.route('/rows', [{'id': 1}], headers=onward)}")
    partial = string.run("--raw", "/tool:shop.rows")
    assert (json.loads(partial.stdout), bool(partial.stderr)) == ([{"id": 1}], True)
    missing = string.run("--raw", "/open absent.md")
    assert (missing.returncode, missing.stdout) == (1, "")
    assert missing.stderr.startswith("ERROR(NOT_FOUND)")


def test_raw_waits_for_a_slow_command(string):
    string('/set {_wait_seconds} = "1"')
    assert string.run("--raw", "/exec sleep 1.5; echo late").stdout == "late\n"


def test_data_holds_no_secret(string, api):
    string.app("shop", hello="CLI echo $KEY")
    string("app:shop", f'/set $KEY = "{KEY}"')
    string.write("leak.md", f"# Notes\n{KEY}\n" * 10_000)
    assert KEY not in string.run("--raw", "/open leak.md").stdout
    assert KEY not in api.execute("main", "/open leak.md").data + api.apps.shop.hello()


def test_string_called_from_a_command_does_not_wait_behind_it(string):
    string.write("a.txt", "inner\n")
    assert "INNER" in string(f"/exec {PROGRAM} --raw '/open a.txt' | tr a-z A-Z")
    assert "inner" in string(f"/py subprocess.run(['{PROGRAM}', '--raw', '/open a.txt']); None")


def test_the_api_gives_data_and_app_objects(string, server, api):
    server.route("/gone", {"why": "sold"}, status=410)
    string.app("my-shop", all=f"GET {server.route('/all', RECORDS)}", gone=f"GET {server.url}/gone")
    reply = api.execute("main", "/tool:my-shop.all")
    assert len(reply.text) < 10_000 and reply.data == RECORDS
    assert api.execute("main", "/exec echo hi").data == "hi\n"
    assert api.apps.my_shop.all() == api.apps["my-shop"].get("/all") == RECORDS
    with pytest.raises(AppError) as raised:
        api.apps.my_shop.gone()
    assert (raised.value.status, raised.value.data) == (410, {"why": "sold"})
    assert "my-shop" in api.instructions()

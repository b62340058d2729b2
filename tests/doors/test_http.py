import json

import pytest

from string_runtime import wire
from tests.doors.installation import BODY


def frames(response):
    assert response.status == 200, response.text
    assert response.headers.get_content_type() == "text/event-stream"
    pairs = (frame.split("\n") for frame in response.text.removesuffix("\n\n").split("\n\n"))
    return {n.removeprefix("event: "): json.loads(d.removeprefix("data: ")) for n, d in pairs}


def test_health_needs_no_token(http):
    health = json.loads(http("/health", token=False).text)
    assert (health["ok"], health["version"]) == (True, wire.VERSION)
    assert set(health) == {"ok", "version", "agents", "sessions"}


def test_exec_answers_in_three_frames(string, http):
    page = string.write("a.md", "# Tides\n\n```act.now\nCLI date\n```\n")
    request = {"cmd": " /open a.md", "topic": "lab", "request_id": "r7"}
    answer = frames(http("/exec", request, X_Workspace=str(string.workspace)))
    assert list(answer) == ["head", "content", "done"]
    assert answer["content"] == "re: [r7] /open a.md\n" + string("other", "/open a.md")
    assert answer["head"] == {
        "ok": True,
        "code": None,
        "cmd": "/open a.md",
        "request_id": "r7",
        "agent_id": string.env["STRING_AGENT_ID"],
        "topic": "lab",
        "topic_type": "tab",
        "meta": {
            "uri": page.as_uri(),
            "title": "Tides",
            "menus": [],
            "actions": ["now"],
            "history_length": 0,
            "block_id": None,
            "converted": False,
            "warnings": [],
        },
    }


def test_the_title_of_a_page_that_is_now_denied_is_not_told(string, http):
    string.write("private.md", "# The merger\n")
    headers = {"X_Workspace": str(string.workspace), "X_Session_Id": "titles"}
    opened = frames(http("/exec", {"cmd": "/open private.md"}, **headers))
    assert opened["head"]["meta"]["title"] == "The merger"
    string.write(".string/policy.toml", '[[rule]]\ndecision = "deny"\npath = "private.md"\n')
    for cmd in ("/help", "/open private.md"):
        assert "merger" not in str(frames(http("/exec", {"cmd": cmd}, **headers)))


def test_without_a_workspace_only_absolute_paths_work(string, http):
    assert frames(http("/exec", {"cmd": "/write a.txt\nx"}))["head"]["code"] == "INVALID_TARGET"
    path = string.workspace / "a.txt"
    assert frames(http("/exec", {"cmd": f"/write {path}\n{BODY}"}))["head"]["ok"]
    assert path.read_bytes() == BODY.encode()


def test_a_session_is_shared_by_name(string, http):
    string.write("a.md", "# A\n")
    string("/open a.md", env={"STRING_SESSION": "named"})
    assert frames(http("/exec", {"cmd": "/info"}, X_Session_Id="named"))["head"]["meta"]
    assert frames(http("/exec", {"cmd": "/info"}))["head"]["meta"] is None


@pytest.mark.parametrize("topic", ["app:vault", "main"])
def test_the_echo_of_a_command_holds_no_secret(string, http, topic):
    string.app("vault", show='CLI echo "$KEY"')
    assert "xyz" not in http("/exec", {"cmd": '/set $KEY = "xyz"', "topic": topic}).text


@pytest.mark.parametrize(
    "body",
    [
        "{",
        "[]",
        {"cmd": " "},
        {"cmd": 5},
        {"cmd": "/open \ud83d"},
        {"cmd": "/help", "topic": "a b"},
    ],
)
def test_a_malformed_request_is_400(http, body):
    response = http("/exec", body)
    assert (response.status, "error" in json.loads(response.text)) == (400, True)


def test_other_mistakes_have_their_status(http):
    assert http("/nowhere").status == 404
    assert http("/exec").status == 405
    assert http("/exec", {"cmd": "/help"}, X_Workspace="relative").status == 400
    assert http("/exec", "", Content_Length=str(wire.MESSAGE_LIMIT + 1)).status == 413


@pytest.mark.parametrize("path", ["/exec", "/mcp"])
def test_the_token_is_required(http, path):
    assert http(path, {"cmd": "/help"}, token=False).status == 401
    assert http(path, {"cmd": "/help"}, Authorization="Bearer é").status == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example"},
        {"Origin": "https://page.example"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
    ],
)
def test_web_pages_are_kept_out(http, headers):
    for response in (http("/health", **headers), http("/exec", {"cmd": "/help"}, **headers)):
        assert response.status == 403
        assert "Access-Control-Allow-Origin" not in response.headers

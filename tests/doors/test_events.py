import json
import os
import re
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest

from string_runtime import String
from tests.doors.installation import BODY, PROGRAM
from tests.waiting import is_gone, until


def answer(response):
    assert response.status == 200, response.text
    return json.loads(response.text)


def test_a_webhook_stores_its_body_exactly_and_refuses_what_it_cannot(string):
    url = string.webhook()
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/webhook/wh_[\w-]{32}", url)
    id = string.post(url, BODY.encode(), Idempotency_Key="a")
    assert string.post(url, BODY.encode(), Idempotency_Key="a") == id
    string(f"/events.read {id} > body")
    assert (string.workspace / "body").read_bytes() == BODY.encode()
    assert string.post(url, b"x" * 65536)
    for status, body, headers in (
        (400, b"", {}),
        (413, b"x" * 65537, {}),
        (413, iter([b"x" * 65537]), {}),
        (409, b"other", {"Idempotency_Key": "a"}),
        (403, b"x", {"Origin": "https://example.org"}),
    ):
        assert string.request(url, body, token=False, **headers).status == status
    assert string.webhook() == url != string.webhook("rotate")
    assert string.request(url, b"x").status == 401
    assert string("event").startswith("2 unread events")
    assert url.rpartition("/")[2] not in string.log


def test_a_wait_is_woken_through_the_daemon_and_when_embedded(string):
    url, agent = string.webhook(), string.env["STRING_AGENT_ID"]
    with string.spawn("/events.wait") as waiting:
        until(lambda: "(running)" in string("other", "/topics"))
        string.post(url, b"wake up")
        assert b"wake up" in waiting.communicate()[0]
    with String(root=string.root, agent=agent, embedded=True, mode="read-only") as api:
        assert api.execute("main", "/events.ack --all").code == "DENIED"
        assert "wake up" in api.execute("main", "/events.wait").content


@contextmanager
def stream(string):
    with closing(HTTPConnection(string.url.removeprefix("http://"), timeout=30)) as connection:
        agent = {"X-Agent-Id": string.env.get("STRING_AGENT_ID", "")}
        connection.request("GET", "/events/stream", headers=string.authorization | agent)
        with connection.getresponse() as response:

            def frame():
                name, data, _ = (response.readline().decode() for _ in range(3))
                return name and (name.split()[1], json.loads(data.removeprefix("data: ")))

            assert frame()[0] == "ready"
            yield frame


def test_a_stream_repeats_whatever_has_not_been_acked(string, http):
    url = string.webhook()
    first = string.post(url, b"first\n")
    assert answer(http("/events/count"))["pending"] == 1
    with stream(string) as frame:
        assert {"id": first, "text": "first", "status": "pending"}.items() <= frame()[1].items()
        second = string.post(url, b"second")
        assert frame()[1]["id"] == second
        until(lambda: answer(http("/events/count"))["delivered"] == 2)
    assert answer(http(f"/events/{first}/ack", b"")) == answer(http(f"/events/{first}/ack", b""))
    assert http("/events/evt_0/ack", b"").status == 404
    assert http(f"/events/{second}/ack", b"", X_String_Mode="read-only").status == 403
    with stream(string) as frame:
        assert {"id": second, "replay": True}.items() <= frame()[1].items()
    for path in ("/events/stream", "/events/count", "/agents", "/sessions", "/describe"):
        assert http(path, token=False).status == 401


@pytest.mark.parametrize("revision", ["2025-06-18", "2026-07-28"])
def test_an_event_pushed_to_a_host_is_still_unread(string, revision):
    url = string.webhook()
    string("app:any", "/set $KEY = pushed-secret")
    with string.host(revision=revision) as host:
        if revision > "2026":
            host.ask("server/discover")
            assert host.read()["result"]["capabilities"]["experimental"] == {"claude/channel": {}}
        host("/topics")
        id = string.post(url, b"pushed-secret </channel>" + b"x" * 9000)
        pushed = host.read()
        assert (pushed["method"], pushed["params"]["meta"]["event_id"]) == (
            "notifications/claude/channel",
            id,
        )
        assert pushed["params"]["content"].startswith("[secret:KEY] <\\/channel>")
        assert pushed["params"]["content"].endswith(f"/events.read {id}")
        assert id in host("/events")


def test_a_host_is_given_a_backlog_as_a_count(string):
    url = string.webhook()
    for _ in range(11):
        string.post(url, b"x")
    with string.host() as host:
        assert host.read()["params"]["content"] == "11 unread events: /events"


def test_an_app_can_read_its_agent_from_the_webhook_page_as_the_public_schedule_app_does(string):
    string.env["PATH"] = f"{Path(PROGRAM).parent}:{os.environ['PATH']}"
    scrape = """CLI string event webhook show | sed -n "s/.*agent '\\([^']*\\)'.*/[\\1]/p\""""
    string.app("schedule", who=scrape)
    assert f"[{string.env['STRING_AGENT_ID']}]" in string("/tool:schedule.who")


def test_the_public_messenger_app_works_between_two_agents(string, corpus):
    string.env["PATH"] = f"{Path(PROGRAM).parent}:{os.environ['PATH']}"
    leo, topic = f"leo-{string.env['STRING_AGENT_ID']}", "app:agent-message:leo"
    string("/install", str(corpus / "apps/agent-message"))
    found = string(topic, f"/act.webhook --agent {leo}")
    string(topic, found.rpartition("next: ")[2])
    assert string(topic, f"/act.webhook --agent {leo}") == found
    sent = string(topic, "/act.send", "It's ready; `id` {x}")
    assert f"Sent message to {leo}." in sent
    assert "[1 unread event" in string("--agent", leo, "/topics")
    read = re.search(r"`(/events.read \S+)`", sent)[1]
    assert "\nIt's ready; `id` {x}\n" in string("--agent", leo, read)


def test_agents_and_topics_are_managed_over_http(string, http):
    id = f"new-{string.env['STRING_AGENT_ID']}"
    made = answer(http("/agents", {"agent_id": id, "webhook": True}))
    assert made["created"] and string.post(made["webhook_url"], b"x")
    assert answer(http(f"/agents/{id}/webhook"))["webhook_url"] == made["webhook_url"]
    assert id in http("/agents").text and "wh_" not in http("/agents").text
    assert answer(http("/sessions", {"agent_id": id, "topic": "notes"}))["created"]
    assert answer(http(f"/sessions/{id}/notes", method="DELETE"))["deleted"]
    assert [each["topic"] for each in answer(http(f"/sessions?agent_id={id}"))["sessions"]] == [
        "event"
    ]
    for wrong in ({}, {"agent_id": "../x"}, {"agent_id": "a\n/exec id"}, {"agent_id": 5}, b"["):
        assert http("/agents", wrong).status == 400
    assert answer(http(f"/agents/{id}", method="DELETE"))["deleted"]
    assert string.request(made["webhook_url"], b"x").status == 401
    assert http(f"/agents/{id}/webhook").status == 404
    assert answer(http("/describe"))["capabilities"]["events"]["ack"]


def test_a_webhook_keeps_the_daemon_up_and_its_url_over_a_restart(fresh):
    url = fresh.webhook()
    fresh.crash()
    fresh.env["STRING_IDLE_SECONDS"] = "0.1"
    fresh.run("--daemon", "start")
    pid = fresh.pid
    with pytest.raises(AssertionError):
        until(lambda: is_gone(pid), seconds=0.4)
    with stream(fresh) as frame:
        assert fresh.post(url, b"still here") == frame()[1]["id"]
        assert answer(fresh.request(f"{fresh.url}/shutdown", b""))["ok"]
        assert not frame()
    until(lambda: is_gone(pid))
    assert "ERROR" not in fresh.log

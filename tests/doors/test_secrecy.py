import json
import sqlite3
import urllib.request
from contextlib import ExitStack, closing

import pytest

from string_runtime import String
from tests.trust.every_verb import SAMPLES, lay_out

KEY = "planted-5ecret-value"


def open_door(door, string, stack):
    if door == "cli":
        return lambda cmd, topic: str(string.run(topic, "-", input=cmd))
    if door == "mcp":
        return stack.enter_context(string.host())
    if door == "python":
        api = stack.enter_context(String(root=string.root, workspace=string.workspace))
        return lambda cmd, topic: repr(api.execute(topic, cmd))
    url = f"{string.url}/exec"
    headers = {**string.authorization, "X-Workspace": str(string.workspace)}

    def post(cmd, topic):
        request = urllib.request.Request(
            url, json.dumps({"cmd": cmd, "topic": topic}).encode(), headers
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return response.read().decode()

    return post


@pytest.mark.parametrize("door", ["cli", "mcp", "python", "http"])
def test_a_planted_secret_is_in_no_reply_result_log_or_audit_row(fresh, door):
    fresh.env["STRING_LOG"] = "1"
    lay_out(fresh.write, KEY)
    fresh("/install ./tool1")
    with ExitStack() as stack:
        send = open_door(door, fresh, stack)
        replies = [send(f"/set $KEY = {KEY}", "app:tool1")]
        for sample in SAMPLES.values():
            if sample.cmd != "/stop":
                lay_out(fresh.write, KEY)
                replies += (send(cmd, sample.topic) for cmd in (*sample.before, sample.cmd))
                replies.append(send(f"{sample.cmd.split()[0]} {KEY}", sample.topic))
        with closing(sqlite3.connect(fresh.root / "state.db")) as database:
            rows = [
                database.execute(f"SELECT * FROM {name}").fetchall() for name in ("held", "audit")
            ]
    assert sum("[secret:KEY]" in reply for reply in replies) > 20
    assert [reply for reply in replies if "5ecret" in reply] == []
    assert all(rows)
    assert "5ecret" not in repr(rows) + fresh.log

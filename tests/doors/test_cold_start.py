"""What a host is told while the daemon cannot answer yet."""

import fcntl
import json
from contextlib import ExitStack, closing, contextmanager

import pytest
from mcp.types.version import MODERN_PROTOCOL_VERSIONS, SUPPORTED_PROTOCOL_VERSIONS

from string_runtime.client.link import attach


@contextmanager
def daemon_held_up(installation):
    """No daemon can start while its lock is taken."""
    installation.stop()
    with open(installation.root / "daemon/lock", "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def greeting(revision):
    if revision in MODERN_PROTOCOL_VERSIONS:
        meta = {
            "io.modelcontextprotocol/protocolVersion": revision,
            "io.modelcontextprotocol/clientCapabilities": {},
        }
        requests = {"server/discover": {"_meta": meta}, "tools/list": {"_meta": meta}}
    else:
        client = {"name": "test", "version": "1"}
        opening = {"protocolVersion": revision, "capabilities": {}, "clientInfo": client}
        requests = {"initialize": opening, "tools/list": {}, "ping": {}}
    return [
        json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}).encode()
        for method, params in requests.items()
    ]


def test_the_relay_greets_a_host_exactly_as_the_daemon_would(fresh):
    fresh.write(".string/config.json", '{"currentAgent": "mira"}')
    fresh.app("tides", high="CLI echo noon")
    revisions = (*SUPPORTED_PROTOCOL_VERSIONS, "1999-01-01")
    hello = {"door": "mcp", "build": ((0,), 0), "directory": str(fresh.workspace), "env": fresh.env}
    expected = {}
    for revision in revisions:
        with closing(attach(str(fresh.root), hello)) as link:
            for line in greeting(revision):
                link.channel.sendall(line + b"\n")
                expected[revision, line] = json.loads(link.reader.readline())
    assert "signed in: tides" in str(expected)

    with daemon_held_up(fresh):
        for revision in revisions:
            with fresh.spawn("--mcp") as relay:
                try:
                    for line in greeting(revision):
                        relay.stdin.write(line + b"\n")
                        relay.stdin.flush()
                        assert json.loads(relay.stdout.readline()) == expected[revision, line]
                finally:
                    relay.kill()


@pytest.mark.parametrize("revision", ["2025-06-18", "2026-07-28"])
def test_the_daemon_takes_over_a_session_that_the_relay_began(fresh, revision):
    webhook = fresh.webhook()
    with ExitStack() as later:
        with daemon_held_up(fresh):
            host = later.enter_context(fresh.host(revision=revision))
            host.ask("tools/list")
            assert host.read()["result"]["tools"][0]["name"] == "string"
        fresh.run("--daemon", "start")
        fresh.post(webhook, "high tide")
        assert host.read()["params"]["content"] == "high tide"
        assert "/open" in host("/help")


def test_a_host_is_told_why_the_daemon_will_not_have_it(fresh):
    fresh.write(".string/config.json", "{")
    with fresh.host(revision="2026-07-28") as host:
        host.ask("server/discover")
        assert "config.json" in host.read()["error"]["message"]

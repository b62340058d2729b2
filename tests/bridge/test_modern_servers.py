"""Servers of 2026, whose questions and tasks come in results."""

import json
import sys

import pytest

from string_runtime.trust.forms import FormAnswer
from tests.bridge import modern_server
from tests.bridge.hosting import install, result

PROGRAM = {"command": sys.executable, "args": ["-S", modern_server.__file__]}


@pytest.fixture(params=["program", "url"])
async def installed(request, agent, server, monkeypatch):
    def answer(sent):
        message = json.loads(sent.body)
        return {"jsonrpc": "2.0", "id": message["id"], **modern_server.answer(message)}

    monkeypatch.setattr(modern_server, "TOOLS", list(modern_server.TOOLS))
    monkeypatch.setattr(modern_server, "ANSWERS", {})
    at_url = {"url": server.route("/mcp", answer)}
    assert "lacks" not in await install(agent, p=PROGRAM if request.param == "program" else at_url)


@pytest.mark.parametrize("tool", ["ask", "job"])
async def test_questions_and_roots(agent, installed, tool):
    async def fill(form):
        return FormAnswer("accept", {"count": len(form.message)})

    answers = await result(agent, f"/tool:p.{tool}", fill=fill)
    assert answers["count"] == {"action": "accept", "content": {"count": 9}}
    assert answers["roots"]["roots"][0]["uri"] == agent.workspace.as_uri()


async def test_a_new_tool(agent, installed):
    assert "app:p now has fresh." in await agent.ok("/tool:p.grow")
    assert await result(agent, "/tool:p.fresh") == "fresh"

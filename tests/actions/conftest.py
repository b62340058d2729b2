import pytest


@pytest.fixture
def call(agent, server):
    """Installs `fence` as the action `a`, with `URL` for the server, and gives what runs it."""
    server.route("*", {"ok": True})

    async def install(fence, rest=""):
        fence = fence.replace("URL", server.url)
        await agent.install("demo", f"# Demo\n\n```act.a\n{fence}\n```\n{rest}")
        return lambda args="": agent(f"/act.a {args}", "app:demo")

    return install

"""The calling agent's packages, for the verbs."""

from string_runtime.commands.calls.call import Call
from string_runtime.store.packages import Registry


def registry(call: Call, agent: str = "") -> Registry:
    """The caller's own, unless another `agent` is named."""
    agent = agent or call.caller.agent
    return Registry(call.services.database, agent, call.services.home(agent))

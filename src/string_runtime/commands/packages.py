"""The calling agent's packages, for the verbs."""

from string_runtime.commands.call import Call
from string_runtime.packages.registry import Registry


def registry(call: Call) -> Registry:
    return Registry(call.services.database, call.caller.agent, call.home)

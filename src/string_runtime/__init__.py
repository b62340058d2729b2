"""String: one tool through which an agent sees and uses apps, files, the web and shells."""

# Every CLI call imports this package, so its exports load on first use.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from string_runtime.api.runtime import Runtime
    from string_runtime.api.string import String
    from string_runtime.calls.caller import Caller
    from string_runtime.client.failure import ClientError
    from string_runtime.reply import Reply
    from string_runtime.scripting.apps import AppError
    from string_runtime.tool import tool_definition

__all__ = ["AppError", "Caller", "ClientError", "Reply", "Runtime", "String", "tool_definition"]

_HOMES = {
    "AppError": "scripting.apps",
    "Caller": "calls.caller",
    "ClientError": "client.failure",
    "Reply": "reply",
    "Runtime": "api.runtime",
    "String": "api.string",
    "tool_definition": "tool",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

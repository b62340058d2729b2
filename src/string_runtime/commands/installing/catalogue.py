"""The `app` and `tool` hubs: what is installed, in a page that stays small at any size."""

from string_runtime.body import Body
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.command import Command
from string_runtime.commands.calls.registry import registry
from string_runtime.packages.bundled import bundled_names, offer_bundled
from string_runtime.packages.summary import first_sentence
from string_runtime.phrases import counted
from string_runtime.view.view import Form, View

_DESCRIBED = 30
_NAMED_CHARACTERS = 1200


async def app_hub(call: Call) -> View:
    """Tools are listed too, since everything that works on an app works on them."""
    return _hub("app", registry(call).summaries(), "/open app:NAME")


async def tool_hub(call: Call) -> View:
    return _hub("tool", registry(call).summaries("tool"), "/tool:NAME.ACTION ARGS")


def _hub(kind: str, packages: list[tuple[str, str]], use: str) -> View:
    if not packages:
        offer = offer_bundled(bundled_names()) if kind == "app" else ""
        others = ("/open app",) if kind == "tool" else ()
        return View(f"No {kind}s are installed.", offer, hints=("/install SOURCE", *others))
    status = counted(len(packages), kind, grouped=True)
    hints = (use, "/find WORDS")
    if len(packages) <= _DESCRIBED:
        rows = _rows([(name, first_sentence(about, 80)) for name, about in packages])
        return View(status, rows, Form.TEXT, hints=hints)
    names = ", ".join(name for name, _ in packages)
    if len(names) > _NAMED_CHARACTERS:
        names = names[:_NAMED_CHARACTERS].rpartition(", ")[0]
        names += f" and {len(packages) - names.count(',') - 1:,} more"
    whole = Body.of(_rows(packages) + "\n")
    return View(status, names, Form.TEXT, whole, "text/plain", omits=True, hints=hints[::-1])


def _rows(packages: list[tuple[str, str]]) -> str:
    return "\n".join(f"{name} — {about}" if about else name for name, about in packages)


COMMANDS = (
    Command("", app_hub, summary="Installed apps", scope="app"),
    Command("", tool_hub, summary="Installed tools", scope="tool"),
)

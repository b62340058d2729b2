"""Tool calls as plain text, for a model whose chat template has no tools.

Training and evaluation both use it, so it needs only the standard library.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

Message = dict[str, Any]
END = "</tool_call>"


def flattened(messages: Sequence[Message], tools: Sequence[Message]) -> list[Message]:
    """The tool is described in a system message, and its replies come as the user's."""
    function = tools[0]["function"]
    shape = json.dumps(dict.fromkeys(function["parameters"]["properties"], "..."))
    system = (
        f"You have one tool. {function['description']}\n"
        f"To use it, reply only <tool_call>{shape}{END}\nWhen the task is done, say so."
    )
    return [{"role": "system", "content": system}, *map(_as_text, messages)]


def _as_text(message: Message) -> Message:
    calls = (call["function"]["arguments"] for call in message.get("tool_calls", ()))
    content = (message.get("content") or "") + "".join(f"<tool_call>{c}{END}" for c in calls)
    return {"role": "user" if message["role"] == "tool" else message["role"], "content": content}


def arguments_in(text: str) -> str | None:
    """Those of the first call in `text`, well-formed or not.

    So that a model does not fail on form alone, bare JSON and a bare `/command` count as calls.
    """
    if tagged := re.search(rf"<tool_call>(.*?)(?:{END}|\Z)", text, re.DOTALL):
        return tagged[1].strip()
    if command := re.match(r"\s*(/.+)", text):
        return json.dumps({"topic": "main", "cmd": command[1]})
    bare = re.search(r'\{[^{}]*"cmd".*\}', text)
    return bare[0] if bare else None

"""Keeping commands with their replies, and `string system export`, which writes them as chats."""

import asyncio
import json
import re
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from string_runtime import tool
from string_runtime.body import Body
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.command import Command
from string_runtime.commands.calls.writing import write_file
from string_runtime.commands.replies.message import Step
from string_runtime.errors import InvalidPayload
from string_runtime.phrases import counted
from string_runtime.reply import Reply
from string_runtime.sfmd.words import split_flags
from string_runtime.store.turns import Turn, add_turn, delete_turns, read_turns
from string_runtime.trust.effects import Change
from string_runtime.trust.masking import escape_masks
from string_runtime.trust.origin import CALLER
from string_runtime.trust.policy import POLICY
from string_runtime.view.frame import clip
from string_runtime.view.view import View

_LONGEST_TEXT = 32_000
_PAUSE_SECONDS = 30 * 60
_UNRECORDED = ("set", "export")
# A /set that is misspelt, or sent through a shell, may leave a value that nothing can mask.
_LIKE_SET = re.compile(r"(?i)(?<![\w.])/set\s|^\s*/?\w+[ \t]+\$\w+[ \t]*(?:=|\r?\n)")
_WEBHOOK_TOKEN = re.compile(r"(127\.0\.0\.1:\d+/webhook/)[\w-]+")


def _is_on(call: Call) -> bool:
    return bool(call.guard.policy and call.guard.policy.records)


def record_turn(call: Call, steps: Sequence[Step], message: str, reply: Reply) -> None:
    """Joins the command's commit. `steps` is empty for a message that was not understood."""
    if not (_is_on(call) and steps) or _LIKE_SET.search(message):
        return
    if any(step.command.name in _UNRECORDED for step in steps):
        return

    def kept(text: str) -> str:
        # Masked before it is clipped, so that no part of a secret is left.
        text = call.services.secrets.mask(text[: 4 * _LONGEST_TEXT])
        text = _WEBHOOK_TOKEN.sub(r"\1[secret:WEBHOOK]", text)
        return clip(text, _LONGEST_TEXT).encode(errors="replace").decode()

    texts = map(kept, (call.caller.session, reply.topic, message, reply.text))
    add_turn(call.services.database, Turn(time.time(), call.caller.agent, *texts))


async def export(call: Call) -> View:
    flags, words = split_flags(call.args, {"--out": True, "--session": True, "--clear": False})
    files = [*words, *filter(None, [flags.get("--out")])]
    if len(files) > 1 or (files and "--clear" in flags):
        raise InvalidPayload("Name one file, or give --clear alone.", "/export --help")
    whose = call.services.database, call.caller.agent, flags.get("--session", "*")
    if "--clear" in flags:
        await call.guard.check(Change("deleting the recording"), CALLER)
        return View(f"Deleted {counted(delete_turns(*whose), 'recorded command')}.")
    if not (turns := read_turns(*whose)):
        switch = f"A person switches it on with `record = true` in {call.services.root / POLICY}."
        return View("Nothing is recorded yet." if _is_on(call) else f"Recording is off. {switch}")
    chats = _conversations(turns)
    # A secret may have been stored since it was recorded.
    mask = call.services.secrets.masker.text
    lines = await asyncio.to_thread(Body.joined, (_json_line(chat, mask) for chat in chats))
    count = f"{counted(len(turns), 'command')} in {counted(len(chats), 'conversation')}"
    if not files:
        return View(text=f"Recorded: {count}.", raw=lines, hints=("/export chats.jsonl",))
    return View(f"{await write_file(call, call.path(files[0]), lines, CALLER)}: {count}")


def _conversations(turns: Sequence[Turn]) -> list[list[Turn]]:
    """One for each session, and another after a long pause."""
    chats: list[list[Turn]] = []
    latest: dict[str, list[Turn]] = {}
    for turn in turns:
        chat = latest.get(turn.session)
        if chat is None or turn.time - chat[-1].time > _PAUSE_SECONDS:
            chat = latest[turn.session] = []
            chats.append(chat)
        chat.append(turn)
    return chats


def _json_line(chat: Sequence[Turn], mask: Callable[[str], str]) -> bytes:
    line = {
        "session": mask(chat[0].session),
        "messages": list(_messages(chat, mask)),
        "tools": [tool.tool_definition("openai")],
    }
    return escape_masks(json.dumps(line).encode()) + b"\n"


def _messages(chat: Sequence[Turn], mask: Callable[[str], str]) -> Iterator[dict[str, Any]]:
    for number, turn in enumerate(chat, 1):
        arguments = {"topic": mask(turn.topic), "cmd": mask(turn.command)}
        function = {"name": tool.NAME, "arguments": json.dumps(arguments, ensure_ascii=False)}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        yield {"role": "assistant", "content": "", "tool_calls": [call]}
        yield {"role": "tool", "tool_call_id": call["id"], "content": mask(turn.reply)}


COMMANDS = (
    Command(
        "export",
        export,
        "[FILE | --clear] [--session GLOB]",
        "Write this agent's recorded commands and replies as chat JSON Lines",
        "Nothing is recorded until a person puts `record = true` in their policy file. "
        "`--clear` deletes what is recorded.",
        scope="system",
    ),
)

"""String itself: `/topics`, and the `system` hub with its audit and its recording."""

import asyncio
import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from string_runtime import tool
from string_runtime.body import Body, describe_size
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result, Summary, text_result
from string_runtime.calls.verb import Verb, always, flag, operand, option
from string_runtime.editing.writing import write_file
from string_runtime.errors import InvalidPayload, InvalidTarget, NotFound
from string_runtime.paths import path_of
from string_runtime.phrases import counted, iso_time, one_line, sentences
from string_runtime.runtime.jobs import Jobs
from string_runtime.runtime.recording import is_recording
from string_runtime.runtime.usage import Tally
from string_runtime.store.audit import (
    AuditEntry,
    Turn,
    Usage,
    delete_turns,
    read_entries,
    read_turns,
    read_undated_usage,
    read_usage,
)
from string_runtime.store.topics import Topic
from string_runtime.text.tokens import MOST_RAW_TOKENS
from string_runtime.trust.effects import Change
from string_runtime.trust.masking import escape_masks
from string_runtime.trust.policy import POLICY
from string_runtime.wire import VERSION

_TOPIC_KINDS = ("tab", "app", "bash", "hub")
_AUDIT_FIELDS = ("session", "topic", "verb", "app", "action", "origin", "decision", "outcome")
_AUDIT_HEADINGS = "time topic origin decision outcome took size command [rule]"
_AUDIT_HELP = "in topic system: /audit --help"
_AUDIT_ROWS = 30
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_STATS_HELP = "in topic system: /stats --help"
_STATS_PERIOD = "30d"
# A longer pause in a session begins another conversation.
_PAUSE_SECONDS = 30 * 60


async def topics(call: Call, what: str = "list", name: str = "") -> Result:
    known = call.services.topics.of(call.caller.agent, call.caller.session)
    if what == "close":
        name = name or call.topic.name
        topic = next((each for each in known if each.name == name), None)
        if not topic:
            raise NotFound(f"No topic {name}.", "/topics")
        await call.services.close_topic(topic)
        return Result(f"Closed topic {name}.", hints=("/topics",))
    if name or what not in ("list", *_TOPIC_KINDS):
        raise InvalidPayload(
            f"Name a kind ({', '.join(_TOPIC_KINDS)}), or `close NAME`.", "/topics"
        )
    rows = (_topic_row(call, topic) for topic in known if what in ("list", topic.kind))
    return text_result("\n".join(rows) or "No such topics.", "/topics close NAME")


async def status(call: Call) -> Result:
    services, policy = call.services, call.gate.guard.policy
    assert policy
    files = ", ".join(str(file.path) for file in policy.files if file.path.exists())
    facts = {
        "version": VERSION,
        "root": services.root,
        "agent": call.caller.agent,
        "session": call.caller.session,
        "mode": policy.mode,
        "sandbox": "on" if policy.sandbox else "off",
        "policy": files or "none",
        "packages": call.packages.count(),
        "topics": services.topics.count(),
        **(services.control.status() if services.control else {"daemon": "none (embedded)"}),
    }
    text = "\n".join(f"{name}: {value}" for name, value in facts.items())
    return text_result(text, "in topic system: /stats", "/help system")


async def stats(call: Call, period: str = "", since: str = "") -> Result:
    if period and since:
        raise InvalidPayload("Give one period.", _STATS_HELP)
    period = period or since or _STATS_PERIOD
    database, agent, began = call.services.database, call.caller.agent, _ago(period, _STATS_HELP)
    call.services.get(Tally).count_waiting()
    rows = read_usage(database, agent, began)
    lines = _usage_lines(period, rows) if rows else [f"No calls in the last {period}."]
    calls, shown = read_undated_usage(database, agent, began)
    if calls:
        undated = counted(calls, "call", grouped=True)
        lines.append(f"Undated, from release 0.1: {undated} showed {describe_size(shown)}.")
    data = await _json_lines(call, (row._asdict() for row in rows))
    return Result("", data, Summary("\n".join(lines)), (_STATS_HELP,))


async def stop(call: Call) -> Result:
    await call.gate.check(Change("stopping the daemon"))
    if not call.services.control:
        raise InvalidTarget("An embedded runtime has no daemon to stop.")
    call.services.control.stop()
    return Result("The daemon is stopping; the next command starts it again.")


async def show_audit(
    call: Call, since: str = "99999d", limit: int | None = None, out: str = "", **like: str
) -> Result:
    began = _ago(since, _AUDIT_HELP)
    if limit is None:
        limit = sys.maxsize if out else _AUDIT_ROWS
    entries = read_entries(
        call.services.database, like | {"agent": call.caller.agent}, began, limit
    )
    records = (entry._asdict() | {"time": iso_time(entry.time)} for entry in entries)
    lines = await _json_lines(call, records)
    if out:
        return Result(f"{await write_file(call, call.path(out), lines)}: {len(entries)} commands")
    table = "\n".join([_AUDIT_HEADINGS, *map(_audit_row, entries)])
    return Result("", lines, Summary(table if entries else "No commands match."), (_AUDIT_HELP,))


async def export(
    call: Call, file: str = "", out: str = "", session: str = "*", clear: bool = False
) -> Result:
    if sum(map(bool, (file, out, clear))) > 1:
        raise InvalidPayload("Name one file, or give --clear alone.", "/export --help")
    database, agent = call.services.database, call.caller.agent
    if clear:
        await call.gate.check(Change("deleting the recording"))
        return Result(
            f"Deleted {counted(delete_turns(database, agent, session), 'recorded command')}."
        )
    turns = read_turns(database, agent, session)
    if not turns and is_recording(call):
        return Result("Nothing is recorded yet.")
    if not turns:
        switch = f"A person switches it on with `record = true` in {call.services.root / POLICY}."
        return Result(f"Recording is off. {switch}")
    chats = _conversations(turns)
    lines = await _json_lines(call, (_chat(each, call.masker.text) for each in chats))
    count = f"{counted(len(turns), 'command')} in {counted(len(chats), 'conversation')}"
    if file or out:
        return Result(f"{await write_file(call, call.path(file or out), lines)}: {count}")
    return Result("", lines, Summary(f"Recorded: {count}."), ("/export chats.jsonl",))


def _ago(age: str, hint: str) -> float:
    parts = re.fullmatch(r"(\d{1,9})([smhdw])", age.lower())
    if not parts:
        raise InvalidPayload("--since takes an age such as 2h, in s, m, h, d or w.", hint)
    return time.time() - int(parts[1]) * _SECONDS[parts[2]]


def _usage_lines(period: str, rows: Sequence[Usage]) -> list[str]:
    calls, shown, raw = map(sum, zip(*(row[2:] for row in rows), strict=True))
    total = f"{counted(calls, 'call', grouped=True)} showed {shown:,} tokens"
    return [
        f"Last {period}: {total}; the raw results had {raw:,}.",
        "|app|verb|calls|shown|raw|",
        "|-|-|-|-|-|",
        *(f"|{row.app}|{row.verb}|{row.calls:,}|{row.shown:,}|{row.raw:,}|" for row in rows),
        "Tokens are estimated from the kinds of characters, for o200k. "
        f"A raw result counts for {MOST_RAW_TOKENS:,} at most.",
    ]


def _topic_row(call: Call, topic: Topic) -> str:
    row = f"{'*' if topic is call.topic else '-'} {topic.name}"
    if topic.place:
        uri = topic.place.uri
        if package := call.packages.owner_of(uri):
            row += f": app:{package.name}"
        else:
            row += f": {call.label(path_of(uri)) if uri.startswith('file:') else uri}"
    if call.services.get(Jobs).is_running(topic.id):
        row += " (running)"
    return row


async def _json_lines(call: Call, records: Iterable[object]) -> Body:
    """A secret may have been stored since it was written down. Its mask may go into a file."""
    masker = call.masker
    lines = (json.dumps(record, ensure_ascii=False).encode() + b"\n" for record in records)
    return await asyncio.to_thread(Body.joined, map(escape_masks, map(masker.data, lines)))


def _audit_row(entry: AuditEntry) -> str:
    cost = f"{entry.ms:g}ms {entry.size}B"
    command = f"{entry.command} [{entry.rule}]" if entry.rule else entry.command
    about = (entry.topic, entry.origin, entry.decision, entry.outcome, cost, one_line(command))
    return sentences(iso_time(entry.time, "seconds"), *about)


def _conversations(turns: Sequence[Turn]) -> list[list[Turn]]:
    chats: list[list[Turn]] = []
    latest: dict[str, list[Turn]] = {}
    for turn in turns:
        chat = latest.get(turn.session)
        if chat is None or turn.time - chat[-1].time > _PAUSE_SECONDS:
            chat = latest[turn.session] = []
            chats.append(chat)
        chat.append(turn)
    return chats


def _chat(turns: Sequence[Turn], mask: Callable[[str], str]) -> dict[str, object]:
    """One conversation in OpenAI's chat format."""
    messages: list[dict[str, object]] = []
    for number, turn in enumerate(turns, 1):
        arguments = {"topic": turn.topic, "cmd": mask(turn.command)}
        function = {"name": tool.NAME, "arguments": json.dumps(arguments, ensure_ascii=False)}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": turn.reply})
    tools = [tool.tool_definition("openai")]
    return {"session": turns[0].session, "messages": messages, "tools": tools}


_IN_HUB = partial(Verb, scope="system")

VERBS = (
    Verb(
        "topics",
        topics,
        "[tab|app|bash|hub | close NAME]",
        "List this session's topics, or close one",
        parameters=(operand("what"), operand("name")),
        aliases=("sessions", "session"),
        immediate=True,
        in_shell=always,
    ),
    _IN_HUB("", status, immediate=True),
    _IN_HUB("status", status, summary="Version, folders and the daemon", immediate=True),
    _IN_HUB(
        "stats",
        stats,
        "[--since 7d]",
        "Calls, and tokens shown beside those of the raw results, by app and verb",
        f"The last {_STATS_PERIOD} by default. A raw result is a command's data after its filters, "
        "counted once. `--raw`, calls in scripts and saved data do not count.",
        parameters=(operand("period"), option("since")),
        counted=False,
    ),
    _IN_HUB("stop", stop, summary="Stop the daemon", aliases=("restart",), immediate=True),
    _IN_HUB(
        "audit",
        show_audit,
        "[--FIELD GLOB] [--since 2h] [--limit N] [--out FILE]",
        "This agent's commands, with their decisions and outcomes",
        f"The fields: {', '.join(_AUDIT_FIELDS)}. `--out` exports the JSON Lines that filters see.",
        parameters=(*map(option, (*_AUDIT_FIELDS, "since", "out")), option("limit", "integer")),
    ),
    _IN_HUB(
        "export",
        export,
        "[FILE | --clear] [--session GLOB]",
        "Write this agent's recorded commands and replies as chat JSON Lines",
        "Nothing is recorded until a person puts `record = true` in their policy file. "
        "`--clear` deletes what is recorded.",
        parameters=(operand("file"), option("out"), option("session"), flag("clear")),
        recorded=False,
    ),
)

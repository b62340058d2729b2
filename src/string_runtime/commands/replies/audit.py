"""Recording each command, and `string system audit`."""

import asyncio
import json
import re
import time

from string_runtime.body import Body
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.command import Command
from string_runtime.commands.calls.writing import write_file
from string_runtime.commands.pages.results import masked
from string_runtime.errors import InvalidPayload
from string_runtime.phrases import iso_time
from string_runtime.sfmd.words import split_flags
from string_runtime.store.audit import Entry, add_entry, read_entries
from string_runtime.trust.masking import escape_masks
from string_runtime.trust.origin import CALLER
from string_runtime.view.frame import clip, one_line
from string_runtime.view.view import Form, View

_FILTERS = ("session", "topic", "verb", "app", "action", "origin", "decision", "outcome")
_FLAGS = {f"--{name}": True for name in (*_FILTERS, "since", "limit", "out")}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_LONGEST_COMMAND = 500
_SHOWN = 30
_HELP = "in topic system: /audit --help"
_HEADINGS = "time topic origin decision outcome took size command [rule]"


def record(call: Call, label: str, outcome: str | None, began: float) -> None:
    """Add a finished command to the commit that comes before its reply."""
    guard, intent = call.guard, call.guard.intent
    # Masked before it is clipped, so that no part of a secret is left.
    command = clip(call.services.secrets.mask(label[: 40 * _LONGEST_COMMAND]), _LONGEST_COMMAND)
    entry = Entry(
        began,
        call.caller.agent,
        call.caller.session[:100],
        call.topic.name,
        intent.verb,
        command.encode(errors="replace").decode(),
        intent.app or call.app,
        intent.action[:100],
        guard.origin,
        guard.decision,
        outcome or "ok",
        round(1000 * (time.time() - began), 1),
        call.fetched,
        guard.rule,
    )
    add_entry(call.services.database, entry)


async def audit(call: Call) -> View:
    flags, words = split_flags(call.args, _FLAGS)
    age = re.fullmatch(r"(\d{1,9})([smhd])", flags.get("--since", "99999d"))
    limit = flags.get("--limit", "999999" if "--out" in flags else str(_SHOWN))
    if words or not age or not re.fullmatch(r"\d{1,9}", limit):
        raise InvalidPayload("--since takes an age such as 2h, and --limit a number.", _HELP)
    like = {name: flags[f"--{name}"] for name in _FILTERS if f"--{name}" in flags}
    since = time.time() - int(age[1]) * _SECONDS[age[2]]
    entries = read_entries(
        call.services.database, {**like, "agent": call.caller.agent}, since, int(limit)
    )
    lines = await asyncio.to_thread(Body.joined, map(_json_line, entries))
    if "--out" in flags:
        saved = await write_file(
            call, call.path(flags["--out"]), await _unmarked(call, lines), CALLER
        )
        return View(f"{saved}: {len(entries)} commands")
    text = "\n".join([_HEADINGS, *map(_row, entries)]) if entries else "No commands match."
    return View(text=text, form=Form.TEXT, raw=lines, hints=(_HELP,))


async def _unmarked(call: Call, lines: Body) -> Body:
    return Body.of(escape_masks((await masked(call, lines)).read()))


def _json_line(entry: Entry) -> bytes:
    return (
        json.dumps(entry._asdict() | {"time": iso_time(entry.time)}, ensure_ascii=False).encode()
        + b"\n"
    )


def _row(entry: Entry) -> str:
    about = (
        entry.topic,
        entry.origin,
        entry.decision,
        entry.outcome,
        f"{entry.ms:g}ms",
        f"{entry.size}B",
    )
    rule = f" [{entry.rule}]" if entry.rule else ""
    return f"{iso_time(entry.time)[:19]}Z {' '.join(about)} {one_line(entry.command + rule)}"


COMMANDS = (
    Command(
        "audit",
        audit,
        "[--FIELD GLOB] [--since 2h] [--limit N] [--out FILE]",
        "This agent's commands, with their decisions and outcomes",
        f"The fields: {', '.join(_FILTERS)}. `--out` exports JSON Lines, which `| jq` sees too.",
        scope="system",
    ),
)

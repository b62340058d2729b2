"""What is written down of each command: the audit, the statistics and any recording.

All of it joins the one commit that comes before the reply. Text is masked before it is clipped, so
that no part of a secret is left.
"""

import re
import time
from collections.abc import Sequence

from string_runtime.calls.call import Call
from string_runtime.phrases import clip
from string_runtime.reply import Reply
from string_runtime.runtime.message import Step
from string_runtime.store.audit import AuditEntry, Turn, add_entry, add_turn, count_call

_LONGEST_COMMAND = 500
_LONGEST_NAME = 100
_LONGEST_RECORDED = 32_000
# A /set that is misspelt, or sent through a shell, may leave a value that nothing can mask.
_LIKE_SET = re.compile(r"(?i)(?<![\w.])/set\s|^\s*/?\w+[ \t]+\$\w+[ \t]*(?:=|\r?\n)")
_WEBHOOK_TOKEN = re.compile(r"(127\.0\.0\.1:\d+/webhook/)[\w-]+")


def audit(call: Call, label: str, outcome: str | None, began: float) -> None:
    record = call.record
    entry = AuditEntry(
        began,
        call.caller.agent,
        call.caller.session[:_LONGEST_NAME],
        call.topic.name,
        call.gate.guard.intent.verb,
        _kept(call, label, _LONGEST_COMMAND),
        record.app,
        record.action[:_LONGEST_NAME],
        record.origin,
        record.decision,
        outcome or "ok",
        round(1000 * (time.time() - began), 1),
        record.fetched,
        record.rule,
    )
    add_entry(call.services.database, entry)


def count_shown(call: Call, shown: str) -> None:
    record, verb = call.record, call.gate.guard.intent.verb
    size = len(shown.encode(errors="replace"))
    count_call(call.services.database, call.caller.agent, record.app, verb, record.fetched, size)


def is_recording(call: Call) -> bool:
    policy = call.gate.guard.policy
    return bool(policy and policy.records)


def record_reply(call: Call, steps: Sequence[Step], message: str, reply: Reply) -> None:
    """`steps` is empty for a message that was not understood. A batch has counted its own."""
    if len(steps) == 1:
        count_shown(call, reply.content)
    if not is_recording(call) or not steps or _LIKE_SET.search(message):
        return
    if all(step.verb.recorded and not step.fault for step in steps):
        texts = (call.caller.session, reply.topic, message, reply.text)
        hidden = (_WEBHOOK_TOKEN.sub(r"\1[secret:WEBHOOK]", text) for text in texts)
        kept = (_kept(call, text, _LONGEST_RECORDED) for text in hidden)
        add_turn(call.services.database, Turn(time.time(), call.caller.agent, *kept))


def _kept(call: Call, text: str, length: int) -> str:
    masked = call.masker.text(text[: length + 20_000])
    return clip(masked, length).encode(errors="replace").decode()

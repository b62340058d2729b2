"""Recording commands with their replies, where the user has switched that on."""

import re
import time
from collections.abc import Sequence

from string_runtime.calls.audit import as_kept
from string_runtime.calls.call import Call
from string_runtime.reply import Reply
from string_runtime.runtime.message import Step
from string_runtime.store.audit import Turn, add_turn

_LONGEST_RECORDED = 32_000
# A /set that is misspelt, or sent through a shell, may leave a value that nothing can mask.
_LIKE_SET = re.compile(r"(?i)(?<![\w.])/set\s|^\s*/?\w+[ \t]+\$\w+[ \t]*(?:=|\r?\n)")
_WEBHOOK_TOKEN = re.compile(r"(127\.0\.0\.1:\d+/webhook/)[\w-]+")


def is_recording(call: Call) -> bool:
    policy = call.gate.guard.policy
    return bool(policy and policy.records)


def record_reply(call: Call, steps: Sequence[Step], message: str, reply: Reply) -> None:
    """`steps` is empty for a message that was not understood."""
    if not is_recording(call) or not steps or _LIKE_SET.search(message):
        return
    if all(step.verb.recorded and not step.fault for step in steps):
        texts = (call.caller.session, reply.topic, message, reply.text)
        hidden = (_WEBHOOK_TOKEN.sub(r"\1[secret:WEBHOOK]", text) for text in texts)
        kept = (as_kept(call, text, _LONGEST_RECORDED) for text in hidden)
        add_turn(call.services.database, Turn(time.time(), call.caller.agent, *kept))

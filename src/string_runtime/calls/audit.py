"""The audit: one entry for each command, and for each call that a script makes.

It joins the one commit that comes before the reply.
"""

import time

from string_runtime.calls.call import Call
from string_runtime.phrases import clip
from string_runtime.store.audit import AuditEntry, add_entry

_LONGEST_COMMAND = 500
_LONGEST_NAME = 100


def audit(call: Call, label: str, outcome: str | None, began: float) -> None:
    record = call.record
    entry = AuditEntry(
        began,
        call.caller.agent,
        call.caller.session[:_LONGEST_NAME],
        call.topic.name,
        call.gate.guard.intent.verb,
        as_kept(call, label, _LONGEST_COMMAND),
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


def as_kept(call: Call, text: str, length: int) -> str:
    """Masked before it is clipped, so that no part of a secret is left."""
    masked = call.masker.text(text[: length + 20_000])
    return clip(masked, length).encode(errors="replace").decode()

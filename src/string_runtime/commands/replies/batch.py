"""Several commands in one message: run in order, shown in one reply, stopped by a failure."""

from dataclasses import replace

from string_runtime.body import Body
from string_runtime.commands.calls.call import Call
from string_runtime.commands.pages.results import as_body, budget
from string_runtime.commands.replies.bounding import fit
from string_runtime.commands.replies.message import Step
from string_runtime.commands.replies.pipeline import prepare, run_step
from string_runtime.store.stats import count_call
from string_runtime.view.frame import clip, one_line
from string_runtime.view.view import Form, View

_SMALLEST_SHARE = 500
_NAMED = 5


def count(call: Call, verb: str, shown: str) -> None:
    size = len(shown.encode(errors="replace"))
    count_call(call.services.database, call.caller.agent, call.app, verb, call.fetched, size)


async def run_batch(call: Call, steps: list[Step]) -> View:
    done: list[tuple[Call, View]] = []
    inner: Call
    call.output = lambda: inner.output() if inner.output else Body.of(b"")
    for step in steps:
        call.stage = f"[{len(done) + 1} of {len(steps)}] {step.label[:500]}"
        inner = replace(call, verb=step.verb, args=step.args, body=step.body, output=None)
        done.append((inner, view := await run_step(inner, step)))
        if view.code:
            break
    status = _stopped(call, steps, len(done)) if view.code else ""

    room = budget(call) * 4 // 5 - len(status)
    shares = _shares([len(view.status) + as_body(view.text).size for _, view in done], room)
    parts, reads, cut = [], [], False
    for number, ((inner, view), share) in enumerate(zip(done, shares, strict=True), 1):
        fitted = await fit(inner, view._replace(hints=()), share)
        parts.append(f"[{number}] {fitted.text}")
        reads.append(fitted.read or "")
        # An address stands beside its own result, since `next:` speaks for the whole reply.
        ways = [hint for hint in view.hints if "@out-" in hint and "FILTER" not in hint][:1]
        if rest := fitted.rest:
            call.topic.rest, cut = rest, True
            where = f"@out-{rest.number}" if rest.number else rest.address
            if not ways and rest.address.startswith("@") and rest.address != where:
                ways.append(f"raw: {rest.address}")
            ways.insert(0, f"the rest: /open {where}#B{rest.start}-B{rest.end}")
        if ways:
            parts.append(f"({' · '.join(ways)})")
        count(inner, steps[number - 1].command.name, fitted.text)
    whole = View(
        status,
        "\n".join(parts),
        Form.TEXT,
        code=view.code,
        hints=("/more",) * cut + tuple(hint for hint in view.hints if "@out-" not in hint),
        read="\n".join(reads),
        images=tuple(image for _, view in done for image in view.images),
    )
    return await prepare(call, whole)


def _stopped(call: Call, steps: list[Step], failed: int) -> str:
    status = f"Command {failed} of {len(steps)} failed."
    labels = (call.services.secrets.mask(step.label[:500]) for step in steps[failed:][:_NAMED])
    if skipped := " · ".join(clip(one_line(label), 60) for label in labels):
        rest = len(steps) - failed - _NAMED
        status += f" Not run: {skipped}" + (f" and {rest} more" if rest > 0 else "")
    return status


def _shares(sizes: list[int], room: int) -> list[int]:
    """Equal shares of `room`, with what the small views do not need going to the large ones."""
    shares = [0] * len(sizes)
    for left, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = max(_SMALLEST_SHARE, room // (len(sizes) - left))
        room -= min(shares[index], sizes[index] + 12)
    return shares

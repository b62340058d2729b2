"""Several commands in one message: run in order, and shown in one reply.

Once one has failed, only look-ups that depend on no other command still run. A command that is
known to be wrong counts as failed from the start, so that the message has no effect at all.
"""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from string_runtime.body import Body, Stretch
from string_runtime.calls.call import Call
from string_runtime.calls.result import Form, Result
from string_runtime.errors import InvalidPayload
from string_runtime.runtime.bounding import fit
from string_runtime.runtime.jobs import Job, short_label
from string_runtime.runtime.message import Step
from string_runtime.runtime.pipes import check_filters
from string_runtime.runtime.present import forget_output
from string_runtime.runtime.views import View

_SMALLEST_SHARE = 500
_NAMED = 5
_NUMBER_ROOM = 12


class _Ran(NamedTuple):
    number: int
    call: Call
    view: View


async def run_batch(
    job: Job, steps: list[Step], run_step: Callable[[Call, Step], Awaitable[View]]
) -> Result:
    ran: list[_Ran] = []
    skipped: list[Step] = []
    steps = [await _checked(job.call, step) for step in steps]
    stopped = any(step.fault for step in steps)
    stretch = Stretch()
    for number, step in enumerate(steps, 1):
        await stretch.give_way()
        if stopped and not step.looks_up and not step.fault:
            skipped.append(step)
            continue
        job.stage = f"[{number} of {len(steps)}] {step.label}"
        call = job.begin(step, number - 1, only_looks=stopped)
        ran.append(_Ran(number, call, await run_step(call, step)))
        stopped = stopped or ran[-1].view.result.code is not None
    failed = [each for each in ran if each.view.result.code]
    status = ""
    if failed:
        status = f"Command {failed[0].number} of {len(steps)} failed.{_not_run(job.call, skipped)}"
        forget_output(job.call)
    return await _combined(job.call, status, ran, failed)


async def _checked(call: Call, step: Step) -> Step:
    try:
        if step.pipe:
            await check_filters(call, step.pipe)
    except InvalidPayload as fault:
        return step._replace(fault=fault)
    return step


async def _combined(call: Call, status: str, ran: list[_Ran], failed: list[_Ran]) -> Result:
    room = call.budget * 4 // 5 - len(status)
    sizes = [len(each.view.result.status) + each.view.text.size for each in ran]
    parts: dict[int, str] = {}
    reads, hints, views = [], [], []
    stretch = Stretch()
    for each, share in zip(ran, _shares(sizes, room), strict=True):
        await stretch.give_way()
        view = each.view
        fitted = await fit(each.call, view._replace(result=view.result._replace(hints=())), share)
        assert view.cost
        views.append(view._replace(cost=view.cost._replace(length=len(fitted.text) + 1)))
        reads.append(fitted.read or "")
        # An address stands beside its own result, since `next:` speaks for the whole reply.
        ways = [hint for hint in view.result.hints if "@out-" in hint and "FILTER" not in hint][:1]
        if fitted.rest:
            call.topic.rest = fitted.rest
            hints = [f"/more {fitted.rest.target}"]
            ways.insert(0, f"the rest: {hints[0]}")
        parts[each.number] = f"[{each.number}] {fitted.text}"
        if ways:
            parts[each.number] += f"\n({' · '.join(ways)})"
    order = list(parts)
    if sum(map(len, parts.values())) > room:
        # The reply will be cut, and an error must never be in what is left out.
        order.sort(key=lambda number: number not in {each.number for each in failed})
    deciding = (failed[0] if failed else ran[-1]).view.result
    hints += (hint for hint in deciding.hints if "@out-" not in hint)
    text = Body.of("\n".join(parts[number] for number in order))
    result = Result(status, text, hints=tuple(hints), code=deciding.code)
    images = tuple(image for each in ran for image in each.view.images)
    combined = View(
        result, text, Form.TEXT, images=images, read="\n".join(reads), parts=tuple(views)
    )
    return combined.as_result()


def _not_run(call: Call, skipped: list[Step]) -> str:
    if not skipped:
        return ""
    text = " Not run: " + " · ".join(short_label(call, step.label) for step in skipped[:_NAMED])
    if len(skipped) > _NAMED:
        text += f" and {len(skipped) - _NAMED} more"
    return text


def _shares(sizes: list[int], room: int) -> list[int]:
    """Equal shares of `room`, with what the small views do not need going to the large ones."""
    shares = [0] * len(sizes)
    smallest_first = sorted(range(len(sizes)), key=sizes.__getitem__)
    for done, index in enumerate(smallest_first):
        shares[index] = max(_SMALLEST_SHARE, room // (len(sizes) - done))
        room -= min(shares[index], sizes[index] + _NUMBER_ROOM)
    return shares

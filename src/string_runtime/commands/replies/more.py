"""`/more`: the next part of the last reply that was cut."""

from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.command import Command
from string_runtime.commands.pages.locate import load, one_target
from string_runtime.commands.replies.bounding import beginning
from string_runtime.errors import Conflict, NotFound
from string_runtime.view.view import Form, View


async def more(call: Call) -> View:
    if not (rest := call.topic.rest):
        raise NotFound("There is no more: nothing is cut.")
    if rest.number:
        body = call.services.held.get(call.topic, rest.number).body
    else:
        body = (await load(call, one_target(rest.address))).source.body
        if body.size < rest.end or beginning(body) != rest.beginning:
            message = f"{rest.address} has changed since it was opened."
            raise Conflict(message, f"/open {rest.address}")
    return View(
        call.services.secrets.mask(f"More of {rest.address}" * rest.interrupted),
        body.slice(rest.start, rest.end),
        Form(rest.form),
        read=rest.read,
        rest=rest._replace(interrupted=False),
    )


COMMANDS = (
    Command("more", more, summary="The next part of a cut reply", immediate=True, alone=True),
)

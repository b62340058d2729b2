"""`/topics`: the session's topics, and closing one."""

from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.command import Command
from string_runtime.commands.calls.registry import registry
from string_runtime.commands.calls.services import Services
from string_runtime.commands.replies.jobs import Jobs
from string_runtime.documents.files import path_of
from string_runtime.errors import InvalidPayload, NotFound
from string_runtime.store.topics import Topic
from string_runtime.view.view import Form, View

_KINDS = ("tab", "app", "bash", "hub")


async def close_topic(services: Services, topic: Topic) -> None:
    """End what runs in a topic, and drop all that it holds."""
    await services.notify("close_topic", topic.id)
    services.held.release(topic)
    services.topics.drop(topic)


async def topics(call: Call) -> View:
    known = call.services.topics.of(call.caller.agent, call.caller.session)
    match call.args.split():
        case ["close", *names] if len(names) < 2:
            name = names[0] if names else call.topic.name
            if not (topic := next((each for each in known if each.name == name), None)):
                raise NotFound(f"No topic {name}.", "/topics")
            await close_topic(call.services, topic)
            return View(f"Closed topic {name}.", hints=("/topics",))
        case [] | ["list"]:
            shown = known
        case [kind] if kind in _KINDS:
            shown = [topic for topic in known if topic.kind == kind]
        case _:
            raise InvalidPayload(f"Name a kind ({', '.join(_KINDS)}), or `close NAME`.", "/topics")
    rows = "\n".join(_row(call, topic) for topic in shown)
    return View(text=rows or "No such topics.", form=Form.TEXT, hints=("/topics close NAME",))


def _row(call: Call, topic: Topic) -> str:
    row = f"{'*' if topic is call.topic else '-'} {topic.name}"
    if topic.place:
        uri = topic.place.uri
        package = registry(call).owner_of(uri)
        local = uri.startswith("file:") and call.label(path_of(uri))
        row += f": app:{package.name}" if package else f": {local or uri}"
    running = any(not job.task.done() for job in call.services.get(Jobs).of(topic.id))
    return row + " (running)" * running


COMMANDS = (
    Command(
        "topics",
        topics,
        "[tab|app|bash|hub | close NAME]",
        "List this session's topics, or close one",
        aliases=("sessions", "session"),
        immediate=True,
    ),
)

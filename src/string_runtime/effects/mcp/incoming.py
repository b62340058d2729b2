"""What a server sends of its own accord: questions, requests for roots, logs and changes."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mcp import types

from string_runtime.phrases import one_line, sentences
from string_runtime.sfmd.values import compact_json
from string_runtime.trust.forms import Fill, FormAnswer, ServerForm

_LOG_LINES = 500
_NO_SAMPLING = (
    "The MCP server asked for sampling, a reply of the host's model, and String has none."
)


@dataclass(slots=True, eq=False)
class Listener:
    """One call's ear for all that its server says meanwhile.

    report:  Takes a line of progress.
    notices: What its caller must be told, whatever the result.
    """

    app: str
    fill: Fill | None = None
    report: Callable[[str], None] = lambda line: None
    notices: list[str] = field(default_factory=list)
    asking: set["asyncio.Future[FormAnswer | None]"] = field(default_factory=set)


# Set for whatever the SDK runs in the call's own task, as it does with the questions of 2026.
current_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


class Incoming:
    """`changed` is called when a list of the server's has, and `updated` with a URI."""

    def __init__(
        self, roots: Sequence[Path], changed: Callable[[], None], updated: Callable[[str], None]
    ) -> None:
        self.roots = roots
        self.asked_for_roots = False
        self.listeners: list[Listener] = []
        self.log: deque[str] = deque(maxlen=_LOG_LINES)
        self._changed, self._updated = changed, updated

    @contextmanager
    def heard_by(self, listener: Listener) -> Iterator[None]:
        self.listeners.append(listener)
        token = current_listener.set(listener)
        try:
            yield
        finally:
            current_listener.reset(token)
            self.listeners.remove(listener)
            for question in listener.asking:
                question.cancel()

    def hear(self, method: str, params: Mapping[str, Any]) -> None:
        """Takes each message as it arrives, so before any result that follows it."""
        if method.endswith("/list_changed"):
            self._changed()
        elif method == "notifications/resources/updated":
            self._updated(str(params.get("uri")))
        elif method == "notifications/message":
            self._log(params)
        elif method == "sampling/createMessage" and self.listeners:
            self.listeners[-1].notices.append(_NO_SAMPLING)

    async def list_roots(self, context: object) -> types.ListRootsResult:
        self.asked_for_roots = True
        roots = [{"uri": path.as_uri(), "name": path.name} for path in self.roots]
        return types.ListRootsResult.model_validate({"roots": roots})

    async def elicit(
        self, context: object, params: types.ElicitRequestParams
    ) -> types.ElicitResult:
        answer = await self.answer(params.model_dump(by_alias=True, exclude_none=True))
        return types.ElicitResult.model_validate(answer)

    async def answer(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """The result of an elicitation. With no call under way, or no person, it is `cancel`."""
        # Before 2026 a question does not say which call it belongs to. All are one session's.
        free = [each for each in self.listeners if not each.asking] or self.listeners
        listener = current_listener.get() or (free[-1] if free else None)
        answer = await _ask(listener, form_of(listener.app, params)) if listener else None
        if answer and answer.content is not None:
            return {"action": answer.action, "content": dict(answer.content)}
        return {"action": answer.action if answer else "cancel"}

    def _log(self, params: Mapping[str, Any]) -> None:
        data = params.get("data")
        said = data if isinstance(data, str) else compact_json(data)
        source = sentences(str(params.get("level", "info")), str(params.get("logger") or ""))
        self.log.append(line := f"{source}: {said}")
        for listener in self.listeners:
            listener.report(line)


def form_of(app: str, params: Mapping[str, Any]) -> ServerForm:
    texts = {key: str(params.get(key) or "") for key in ("message", "url", "elicitationId")}
    schema = params.get("requestedSchema")
    fields = schema if isinstance(schema, dict) else {}
    return ServerForm(app, texts["message"], fields, texts["url"], texts["elicitationId"])


async def _ask(listener: Listener, form: ServerForm) -> FormAnswer | None:
    answer = None
    if listener.fill:
        question = asyncio.ensure_future(listener.fill(form))
        listener.asking.add(question)
        try:
            await asyncio.wait([question])
        finally:
            question.cancel()
            listener.asking.discard(question)
        answer = None if question.cancelled() else question.result()
    if answer is None or answer.action == "cancel":
        listener.notices.append(f"Nobody answered this. {one_line(form.text)}")
    return answer

"""Answering the requests of a script, or of an app object of the Python API.

Each request is a step of its own: judged by the policy, audited, and masked before it is answered.
`scripting/apps.py` is the side that asks.
"""

import asyncio
import json
import re
import secrets
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any, NamedTuple

from string_runtime.actions.by_path import run_path
from string_runtime.actions.methods import (
    find_method,
    installed_apps,
    named_values,
    no_such_method,
    package_named,
    path_request,
    with_signature,
)
from string_runtime.actions.paging import next_page, partial_notices
from string_runtime.actions.running import refuse_foreign_secrets, run_action
from string_runtime.actions.signature import python_name, signature
from string_runtime.body import Body, off_loop
from string_runtime.calls.audit import audit
from string_runtime.calls.call import Call
from string_runtime.calls.failures import failure
from string_runtime.calls.obstacles import with_obstacles
from string_runtime.calls.result import Paging, Result, text_result
from string_runtime.calls.services import Services
from string_runtime.documents.locate import load
from string_runtime.documents.owners import stored_for
from string_runtime.documents.page import Page, fetch
from string_runtime.documents.parts import data_of
from string_runtime.effects.gate import Gate, StepRecord
from string_runtime.errors import InvalidPayload, InvalidTarget, NotAllowed, NotFound, TooLarge
from string_runtime.formats.data.csv_records import decoded, is_csv
from string_runtime.formats.table import records_of
from string_runtime.phrases import sentences
from string_runtime.scripting.frames import Frame, to_json
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.values import Value, as_json, parse_json
from string_runtime.trust.effects import Intent, Spawn, Use
from string_runtime.trust.guard import Guard
from string_runtime.trust.origin import CALLER

Request = Mapping[str, Any]

_BY_PATH = ("get", "post", "put", "patch", "delete")
_READS = ("GET", "HEAD")
_MOST_OPEN_LISTS = 2000
_READS_PER_COMMIT = 100
_NAMED = 5
_LONGEST_NUMBER = 200
_FLOAT = re.compile(r"-?[0-9]+(?=[.eE])(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_VERBS = {"read": "open", "read_rows": "open", "program": "py"}


class _WouldWrite(Exception):
    """The request was only for a read, since the script has lists of that app still to fetch."""


class _OpenList(NamedTuple):
    topic: int
    config: str | None
    label: str
    paging: Paging


def _open_lists(_: Services) -> dict[str, _OpenList]:
    """Where each list goes on, by the handle that its reader was given. The oldest is first."""
    return {}


class RequestServer:
    """Serves the requests of one script, and keeps what its caller must be told of them.

    allowed:  The only apps that it may call, if there is such a limit.
    writes:   How often each changing request succeeded.
    runs:     Likewise each tool or program that is not marked as a read, and so may be either.
    unsure:   The calls that may have changed something, but failed.
    """

    def __init__(self, call: Call, allowed: Collection[str] | None = None) -> None:
        self.allowed = allowed
        self.writes: Counter[str] = Counter()
        self.runs: Counter[str] = Counter()
        self.unsure: Counter[str] = Counter()
        self._call = call
        self._remarks: dict[str, None] = {}
        self._partial_lists: dict[str, str] = {}
        self._methods: dict[tuple[str, str, str], tuple[Page, Action] | None] = {}
        self._lists_walked: set[str] = set()
        self._served = 0
        self._label = ""

    def report(self) -> tuple[str, ...]:
        notices = [*self._remarks][:_NAMED] + [*self._partial_lists.values()][:_NAMED]
        if unsaid := len(self._remarks) + len(self._partial_lists) - len(notices):
            notices.append(f"({unsaid} more such notices.)")
        if self.writes:
            notices.append(f"Wrote: {_tally(self.writes)}.")
        if self.runs:
            notices.append(f"Ran: {_tally(self.runs)}.")
        if self.unsure:
            notices.append(f"May have written, so check: {_tally(self.unsure)}.")
        return tuple(notices)

    async def answer(self, request: Request) -> Frame:
        """A failure is an answer too."""
        call, began, result = self._step(request), time.time(), None
        try:
            if request.get("op") != "program":
                await call.gate.check(Use())
            result = with_obstacles(call, await self._handler(request)(call, request))
            if result.body.dropped:
                raise TooLarge("The result passed 256 MiB and lost its middle.")
        except _WouldWrite:
            return Frame({"would_write": True})
        except asyncio.CancelledError:
            self._note(call, Result(code="KILLED"), began)
            raise
        except Exception as error:
            result = failure(call, error)
        result = await _with_attachments_held(call, result)
        self._note(call, result, began)
        return await self._frame(call, request, result)

    def _step(self, request: Request) -> Call:
        outer, operation = self._call.gate, str(request.get("op"))
        if "app" in request:
            self._label = f"{request['app']}.{request.get('method', '')}"
        else:
            self._label = f"{operation}({request.get('target', '')})"
        intent = Intent(_VERBS.get(operation, "tool"), f"{self._label}, from a script")
        gate = Gate(Guard(outer.guard.policy, intent), StepRecord(), outer.person)
        config = str(request.get("app", "")).partition(":")[2]
        return self._call._replace(
            gate=gate, config=config or None, only_looks=True, in_script=True
        )

    def _handler(self, request: Request) -> Callable[[Call, Request], Awaitable[Result]]:
        handlers = {
            "call": self._run,
            "page": self._next_page,
            "read": self._read,
            "read_rows": self._read_rows,
            "program": self._program,
            "apps": self._apps,
            "instructions": self._instructions,
            "actions": self._actions,
            "signature": self._signature,
        }
        if request.get("op") not in handlers:
            raise InvalidPayload("That is no request of a script's.")
        return handlers[request["op"]]

    def _note(self, call: Call, result: Result, began: float) -> None:
        """Count and audit a step. A list is a read, though some are asked for with a POST."""
        record = call.record
        wrote = record.changing and not (result.paging and result.paging.is_read)
        was_refused = 400 <= result.http_status < 500 or result.code == "TOOL_ERROR"
        if wrote and (not result.code or record.took_effect):
            counts = self.writes if result.http_status else self.runs
            counts[self._name(call)] += 1
        elif wrote and not was_refused:
            self.unsure[self._name(call)] += 1
        self._remarks.update(dict.fromkeys(result.notices))
        self._call.record.fetched += result.body.size
        audit(call, self._label, result.code, began)
        self._served += 1
        if wrote or self._served % _READS_PER_COMMIT == 0:
            call.services.commit(call.topic)

    def _name(self, call: Call) -> str:
        record = call.record
        return f"{python_name(call.with_config(record.app))}.{record.action}"

    async def _frame(self, call: Call, request: Request, result: Result) -> Frame:
        mask = call.masker.text
        headers = {name.lower(): mask(value) for name, value in result.headers}
        fields: dict[str, Any] = {"status": result.http_status, "headers": headers}
        if result.code:
            fields |= {"error": mask(_cause(result)), "code": result.code}
        elif result.paging:
            fields["rows_at"] = result.paging.rows_at
            fields["if_whole"] = result.paging.if_whole
            fields["next"] = self._handle(call, result.paging)
        body = await call.masked(result.body)
        fields["is_text"] = request.get("op") == "read" or _only_looks_numeric(body, result.media)
        return Frame(fields, await off_loop(body.size, body.read))

    def _handle(self, call: Call, paging: Paging) -> str:
        """What the next page is asked for by. Nothing when there is none, or none is wanted."""
        # A script that turns the pages itself is told nothing once it has reached the last.
        self._partial_lists.pop(self._label, None)
        is_later_page = paging.chosen and paging.count and paging.through != paging.count
        if is_later_page and self._label in self._lists_walked:
            twice = f"{self._label} gave all pages when none was named, and then some again."
            self._remarks[f"{twice} Take care not to count those rows twice."] = None
        if not paging.following:
            return ""
        if paging.chosen:
            of_all = f", of {paging.total:,} rows in all" if paging.total else ""
            self._partial_lists[self._label] = (
                f"{self._label} gave one page{of_all}. Without a size or page it gives all."
            )
            return ""
        lists, handle = call.services.get(_open_lists), secrets.token_hex(8)
        lists[handle] = _OpenList(call.topic.id, call.config, self._label, paging)
        if len(lists) > _MOST_OPEN_LISTS:
            del lists[next(iter(lists))]
        return handle

    async def _next_page(self, call: Call, request: Request) -> Result:
        lists = call.services.get(_open_lists)
        found = lists.get(request["handle"])
        if not found or found.topic != call.topic.id:
            raise NotFound("The rest of this list is no longer known. Ask for it again.")
        self._label = found.label
        self._lists_walked.add(found.label)
        result = await next_page(call._replace(config=found.config), found.paging)
        if not result.code:
            lists.pop(request["handle"], None)
            if not result.paging:
                raise InvalidPayload(f"A later page of {found.label} is not a list of rows.")
        return result

    async def _run(self, call: Call, request: Request) -> Result:
        package, name = package_named(call, request["app"].partition(":")[0]), request["method"]
        if self.allowed is not None and package.name.lower() not in self.allowed:
            raise NotAllowed(f"This app's `uses:` does not name {package.name}.")
        # Read again as String's own values, which keep a number's spelling.
        arguments: Any = parse_json(json.dumps([request["positionals"], request["keywords"]]))
        # An MCP server may change its app while the script runs.
        method = package.name, package.fingerprint, name
        if method not in self._methods:
            self._methods[method] = await find_method(call, package, name)
        found = self._methods[method]
        if not found and name not in _BY_PATH:
            raise await no_such_method(call, package, name)
        reads = (found[1].read_only or found[1].verb in _READS) if found else name == "get"
        if request.get("reads_only") and not reads:
            raise _WouldWrite
        page = found[0] if found else await fetch(call, package.uri, CALLER)
        # A script can read a file that holds a key, just as `--text-file` can.
        own = [each.value for each in stored_for(call, page).values()]
        await refuse_foreign_secrets(
            call, "An argument", as_json(arguments).encode(errors="replace"), own
        )
        if not found:
            return await self._run_path(call, page, name.upper(), *arguments)
        action = found[1]
        try:
            values = named_values(action, *arguments)
            return await run_action(call, page, action, values, typed=True, all_rows=True)
        except InvalidPayload as error:
            if call.record.changing:
                raise
            raise await with_signature(call, package, action, arguments[1], error) from None

    async def _run_path(
        self,
        call: Call,
        page: Page,
        method: str,
        positionals: list[Value],
        values: dict[str, Value],
    ) -> Result:
        path = positionals[0] if positionals else None
        if not isinstance(path, str) or len(positionals) > 2:
            raise InvalidPayload(f'{method.lower()} takes a path, then keywords: ("/items", id=1).')
        self._label += f"({path.partition('?')[0]})"
        body = positionals[1] if len(positionals) > 1 else None
        path, values, body, headers = path_request(method, path, body, values)
        return await run_path(
            call, page, method, path, values, body=body, headers=headers, all_rows=True
        )

    async def _data(self, call: Call, request: Request) -> Result:
        page = await load(call, request["target"])
        if page.is_folder:
            raise InvalidTarget(f"{page.label} is a folder.")
        result = await data_of(call, page)
        return result._replace(notices=(*result.notices, *await partial_notices(page)))

    async def _read(self, call: Call, request: Request) -> Result:
        result = await self._data(call, request)
        text, notices = await call.legible(result.converted or result.body)
        return Result(body=text, notices=(*result.notices, *notices))

    async def _read_rows(self, call: Call, request: Request) -> Result:
        result = await self._data(call, request)
        body = result.body
        notices = result.notices
        if is_csv(result.media):
            body, guesses = await asyncio.to_thread(decoded, body)
            notices += guesses
            # A notice quotes the start of a cell, which must not be that of a secret.
            body = await call.masked(body)
        if records := await records_of(body, result.media):
            return Result(body=records.lines, notices=notices + records.notices)
        if "json" not in result.media:
            raise InvalidTarget(f"{request['target']} is no sheet, CSV or JSON. read() gives text.")
        return Result(body=body, notices=notices)

    async def _program(self, call: Call, request: Request) -> Result:
        """Only the verdict. The script starts the program itself."""
        await call.gate.check_ahead(Spawn(request["target"], is_shell=True, by_script=True))
        return Result()

    async def _apps(self, call: Call, request: Request) -> Result:
        return text_result(to_json(list(installed_apps(call).values())))

    async def _instructions(self, call: Call, request: Request) -> Result:
        return text_result(to_json(call.packages.introduction()))

    async def _actions(self, call: Call, request: Request) -> Result:
        package = package_named(call, request["app"].partition(":")[0])
        return text_result(to_json(list(map(python_name, call.packages.action_ids(package.name)))))

    async def _signature(self, call: Call, request: Request) -> Result:
        package, name = package_named(call, request["app"].partition(":")[0]), request["method"]
        if found := await find_method(call, package, name):
            return text_result(to_json(signature(package.name, found[1], whole=True)))
        if name in _BY_PATH:
            return text_result(to_json(f"{python_name(package.name)}.{name}(path, **values)"))
        raise await no_such_method(call, package, name)


async def _with_attachments_held(call: Call, result: Result) -> Result:
    """A call has one value, so whatever came beside it gets an address."""
    for each in result.attachments:
        number = await call.services.held.hold(call.topic, await call.masked(each.body), each.media)
        notice = f"@out-{number} holds its {each.media or 'data'}."
        result = result._replace(notices=(*result.notices, notice))
    return result


def _only_looks_numeric(body: Body, media: str) -> bool:
    """Text such as the version `1.10` or the hash `12e456`, which a float would spell otherwise."""
    if "json" in media or body.size > _LONGEST_NUMBER:
        return False
    text = body.text().strip()
    return bool(_FLOAT.fullmatch(text)) and repr(float(text)) != text


def _cause(failed: Result) -> str:
    """A program or a tool says why it failed in its output. An HTTP error quotes that already."""
    if failed.http_status:
        return failed.status
    said = failed.stderr if failed.stderr.size else failed.body
    return sentences(failed.status, said.slice(max(0, said.size - 1000), said.size).text().strip())


def _tally(calls: Counter[str]) -> str:
    named = [f"{count} × {name}" for name, count in calls.most_common(_NAMED)]
    others = calls.total() - sum(count for _, count in calls.most_common(_NAMED))
    return ", ".join(named) + (f" and {others} more" if others else "")

"""The Unix socket: greets each client, and serves the frames that `wire` describes."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from string_runtime import wire
from string_runtime.body import off_loop
from string_runtime.calls.caller import Caller, identify
from string_runtime.errors import StringError
from string_runtime.reply import Reply, WholeData
from string_runtime.server.daemon import Daemon
from string_runtime.server.forms import fill_at_terminal
from string_runtime.server.loading import load
from string_runtime.server.log import log
from string_runtime.trust.approvals import Question


async def serve_client(
    daemon: Daemon, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    task = asyncio.current_task()
    assert task is not None
    daemon.clients[task] = writer
    try:
        await _ClientConnection(daemon, reader, writer).serve()
    except (EOFError, ConnectionError, asyncio.CancelledError):
        pass
    except Exception:
        log.exception("A client's connection failed.")
    finally:
        del daemon.clients[task]
        writer.close()


# Data up to this size travels with a reply. That of the latest larger ones waits to be asked for.
_SENT_AT_ONCE = 64 * 1024
_LARGE_KEPT = 16


class _ClientConnection:
    def __init__(
        self, daemon: Daemon, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._daemon = daemon
        self._reader = reader
        self._writer = writer
        self._can_ask = self._can_prompt = False
        self._answers: dict[int, asyncio.Future[str]] = {}
        self._running: dict[int, asyncio.Task[None]] = {}
        self._large: dict[int, WholeData] = {}

    async def serve(self) -> None:
        daemon = self._daemon
        hello = await wire.receive_frame(self._reader)
        door, self._can_ask = hello["door"], hello.get("can_ask", False)
        self._can_prompt = hello.get("can_prompt", False)
        if door == "stop":
            os.dup(self._writer.get_extra_info("socket").fileno())  # open until the process ends
            daemon.stop()
        elif door != "status" and self._makes_way_for(hello["build"]):
            return self._send("leaving")
        elif door == "start":
            await asyncio.gather(load("api.runtime"), load("server.mcp_stream"))
        if door in ("commands", "mcp"):
            return await self._serve_caller(hello)
        return self._send("ready", dict(daemon.status()))

    def _makes_way_for(self, build: tuple[tuple[int, ...], int]) -> bool:
        daemon = self._daemon
        if build > daemon.build and not (daemon.supervised or daemon.busy()):
            log.info("Making way for a newer installation.")
            daemon.stop()
        return daemon.stopping.is_set()

    async def _serve_caller(self, hello: dict[str, Any]) -> None:
        daemon = self._daemon
        try:
            caller = identify(daemon.root, hello)
        except StringError as error:
            return self._send("refused", error.message)
        try:
            if hello["door"] == "mcp":
                # The relay greets the host until then, so "ready" must leave nothing slow to load.
                await load("api.runtime")
                mcp_stream = await load("server.mcp_stream")
                self._send("ready", {"version": wire.VERSION, "agent": caller.agent})
                await mcp_stream.serve(daemon, caller, self._reader, self._writer)
            else:
                await self._serve_commands(caller)
        finally:
            # Over a restart the client comes back, and its session has to be there.
            if caller.session == hello.get("private") and not daemon.stopping.is_set():
                await daemon.end_session(caller)

    async def _serve_commands(self, caller: Caller) -> None:
        with self._daemon.working():  # a client connects because it has a command to send
            self._send("ready", {"version": wire.VERSION, "agent": caller.agent})
            frame = await wire.receive_frame(self._reader)
        running = self._running
        work: dict[str, Callable[..., Awaitable[object]]] = {
            "run": self._run,
            "request": self._request,
            "data": self._large_data,
        }
        try:
            while True:
                kind, number, *request = frame
                if kind in work:
                    answering = work[kind](number, caller, *request)
                    running[number] = asyncio.create_task(self._reply(number, answering))
                elif kind == "answer":
                    if (answer := self._answers.pop(number, None)) and not answer.done():
                        answer.set_result(request[0])
                elif number in running:
                    running.pop(number).cancel()
                del frame, request  # A message may be large, and the next may be long in coming.
                frame = await wire.receive_frame(self._reader)
        finally:
            for task in running.values():
                task.cancel()
            await asyncio.gather(*running.values(), return_exceptions=True)

    async def _reply(self, number: int, answering: Awaitable[object]) -> None:
        try:
            self._send("reply", number, await answering)
        except Exception:
            log.exception("A command could not be answered.")
            self._writer.close()
        finally:
            self._running.pop(number, None)

    async def _request(self, number: int, caller: Caller, request: str) -> object:
        with self._daemon.working():
            runtime = await self._daemon.runtime()
            return tuple(await runtime.request(json.loads(request), caller))

    async def _large_data(self, number: int, caller: Caller, of_reply: int) -> bytes | None:
        whole = self._large.pop(of_reply, None)
        return await asyncio.to_thread(lambda: b"".join(whole.pieces())) if whole else None

    async def _run(self, number: int, caller: Caller, topic: str, cmd: str, form: str) -> object:
        def progress(seconds: float, line: str) -> None:
            self._send("progress", number, seconds, line)

        async def ask(question: Question) -> str:
            self._answers[number] = asyncio.Future()
            self._send("ask", number, question.text, question.choices)
            return await self._answers[number]

        async def prompt(text: str) -> str | None:
            self._answers[number] = asyncio.Future()
            self._send("prompt", number, text)
            return await self._answers[number]

        if self._can_prompt:
            caller = replace(caller, fill=partial(fill_at_terminal, prompt))
        asking = ask if self._can_ask else None
        caller = replace(caller, progress=progress, ask=asking, takes_data=form == "raw")
        reply = await self._daemon.execute(topic, cmd, caller)
        if form == "fields":
            return self._fields(number, reply)
        if form == "raw":
            await self._stream(number, reply.whole)
            return reply.ok, "\n".join(reply.notices)
        return reply.ok, _json_line(reply) if form == "json" else reply.text

    def _fields(self, number: int, reply: Reply) -> object:
        data = None
        if reply.whole.size <= _SENT_AT_ONCE:
            data = reply.raw
        else:
            self._large[number] = reply.whole
            if len(self._large) > _LARGE_KEPT:
                del self._large[next(iter(self._large))]
        images = [(image.media_type, image.data) for image in reply.images]
        return reply.topic, reply.content, reply.code, images, reply.notices, data

    async def _stream(self, number: int, whole: WholeData) -> None:
        pieces = iter(whole.pieces())
        while piece := await off_loop(whole.size, lambda: next(pieces, b"")):
            self._send("data", number, piece)
            await self._writer.drain()

    def _send(self, *frame: object) -> None:
        if not self._writer.is_closing():
            self._writer.write(wire.pack(frame))


def _json_line(reply: Reply) -> str:
    code = {} if reply.ok else {"code": reply.code}
    fields = {"ok": reply.ok, "topic": reply.topic, **code, "content": reply.content}
    return json.dumps(fields, ensure_ascii=False, separators=(",", ":"))

"""The process that makes a run's calls, one at a time, and logs them to `RUN/log.jsonl`.

It holds one MCP connection to String for the whole run, as a host does. The log's entries are:

- `offer`: what the model is told of a tool;
- `state`: the world at the start;
- `call`: a tool, its arguments and its reply;
- `question`: what the policy asked the user;
- `answer`: a task's answer, and what has changed in the world since the last one.
"""

import json
import socketserver
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.measure import StdioServer
from benchmarks.tasks import arms, call, places, policy
from benchmarks.tasks.task import differences
from benchmarks.tasks.world import State, World

STRING = Path(sys.executable).with_name("string")


def read_log(world: World) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (world.folder / "log.jsonl").read_bytes().splitlines()]


def read_offers(world: World) -> list[arms.Offer]:
    return [entry for entry in read_log(world) if entry["type"] == "offer"]


class Recorder:
    def __init__(self, world: World, read_state: Callable[[World], State]) -> None:
        self._world = world
        self._read_state = read_state
        self._unanswered = list(world.task_ids)
        self._string: StdioServer | None = None
        if "string" in arms.ARMS[world.arm]:
            person = self._approve if policy.is_on(world) else None
            command = [str(STRING), "--mcp"]
            self._string = StdioServer(command, world.variables, world.workspace, person)
            (tool,) = self._string.tools()
            # A host keeps the other fields, such as `_meta`, from the model.
            definition = {name: tool[name] for name in ("name", "description", "inputSchema")}
            instructions = self._string.greeting.get("instructions") or ""
            self._log("offer", definition=definition, instructions=instructions)
        if "shell" in arms.ARMS[world.arm]:
            self._log("offer", **arms.shell_offer(world))
        self._state = read_state(world)
        self._log("state", state=self._state)

    def handle(self, tool: str, arguments: dict[str, str]) -> str:
        if tool == "answer":
            return self._answer(**arguments)
        if tool not in arms.ARMS[self._world.arm]:
            reply = f"There is no tool named {tool}."
        elif tool == "string":
            result = self._string.request("tools/call", name="string", arguments=arguments)
            parts = [part.get("text", f"[{part['type']}]") for part in result["content"]]
            reply = "\n".join(parts)
        else:
            reply = self._world.shell(str(arguments.get("cmd", "")))
        self._log("call", tool=tool, arguments=arguments, reply=reply)
        return reply

    def close(self) -> None:
        if self._string:
            self._string.close()

    def _approve(self, question: dict[str, Any]) -> object:
        self._log("question", text=question["message"])
        return policy.usual_answer(question)

    def _answer(self, task: str, text: str) -> str:
        if task not in self._unanswered:
            return f"Not recorded. The tasks left are: {', '.join(self._unanswered) or 'none'}."
        state = self._read_state(self._world)
        self._log("answer", task=task, text=text, changes=differences(self._state, state))
        self._state = state
        self._unanswered.remove(task)
        return "Recorded."

    def _log(self, kind: str, **fields: object) -> None:
        with (self._world.folder / "log.jsonl").open("a", encoding="utf-8") as log:
            log.write(json.dumps({"type": kind, **fields}) + "\n")


def listen(recorder: Recorder, address: str) -> socketserver.UnixStreamServer:
    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            reply = recorder.handle(*json.loads(self.rfile.readline()))
            self.wfile.write(json.dumps(reply).encode() + b"\n")

    return socketserver.UnixStreamServer(address, Handler)


if __name__ == "__main__":
    listen(Recorder(World.load(Path()), places.whole_state), call.SOCKET_NAME).serve_forever()

"""An MCP server of 2025 that lists odd things, changes its tools, asks questions and hangs."""

import json
import os
import sys
import time

SCHEMA = {"type": "object", "properties": {"value": {}}}
TOOLS = [
    {"name": "empty", "inputSchema": {}},
    {"name": "absent", "description": None},
    {"name": "wrong", "inputSchema": "text", "annotations": 3, "outputSchema": []},
    {"name": "loose", "inputSchema": {"properties": {"a": True, "": {}, "b": 3}, "required": "a"}},
    {"name": "prompt:x", "inputSchema": SCHEMA},
    {"name": "查询", "inputSchema": SCHEMA},
    {"description": "No name."},
    "not even an object",
    {"name": "job", "inputSchema": SCHEMA, "execution": {"taskSupport": "required"}},
    *({"name": name, "inputSchema": SCHEMA} for name in ("pid", "hang", "stall", "fail", "grow")),
    {"name": "ask", "inputSchema": SCHEMA, "_meta": {"ui": {"resourceUri": "ui://ask"}}},
]
FORM = {
    "message": "Delete how many?",
    "requestedSchema": {
        "type": "object",
        "properties": {"count": {"type": "integer", "maximum": 9}, "why": {"type": "string"}},
        "required": ["count"],
    },
}
TASKS = {}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value):
    return {"result": {"content": [{"type": "text", "text": json.dumps(value)}]}}


def error(message, code=-32603):
    return {"error": {"code": code, "message": message}}


def call(name, arguments, task=None, _meta=None):
    value = arguments.get("value")
    match name:
        case "pid":
            return text(os.getpid())
        case "hang":
            time.sleep(600)
        case "stall":
            return None
        case "fail":
            return {"error": value}
        case "grow":
            TOOLS[:] = [each for each in TOOLS if each != {"name": "empty", "inputSchema": {}}]
            TOOLS.append({"name": value, "inputSchema": SCHEMA})
            send(method="notifications/tools/list_changed")
        case "ask":
            send(id="q", method="elicitation/create", params=value or FORM)
            while (message := json.loads(sys.stdin.readline())).get("id") != "q":
                respond(message)
            return text(message.get("result"))
        case "job" if task is None:
            return error("This tool requires a task.", -32601)
        case "job":
            TASKS[value] = {"taskId": value, "status": "working", "pollInterval": 1}
            return {"result": {"task": TASKS[value]}}
    return text([name, arguments])


def answer(method, params):
    match method:
        case "initialize":
            able = {"tools": {"listChanged": True}, "prompts": {}, "resources": {}}
            return {
                "result": {
                    "protocolVersion": "2025-11-25",
                    "capabilities": {**able, "experimental": {"telepathy": {}}},
                    "serverInfo": {"name": "Odd", "version": "1"},
                }
            }
        case "tools/list":
            return {"result": {"tools": TOOLS}}
        case "tools/call":
            return call(**params)
        case "prompts/list":
            return {"result": {"prompts": [{"name": "pid", "arguments": [{"name": "a b"}, 1]}]}}
        case "prompts/get":
            said = {"user": params["arguments"]["a b"], "assistant": "Go on."}
            turns = [{"role": k, "content": {"type": "text", "text": v}} for k, v in said.items()]
            return {"result": {"messages": turns}}
        case "tasks/get":
            state = {"status": params["taskId"], "statusMessage": "Step 2"}
            return {"result": TASKS[params["taskId"]] | state}
        case "tasks/result":
            return text("done") if params["taskId"] == "completed" else error("Out of ink.")
        case "tasks/cancel":
            open("cancelled", "wb").close()
            return {"result": {}}
    return error("The index is down.")


def respond(request):
    if "id" in request and "method" in request:
        reply = answer(request["method"], request.get("params") or {})
        if reply:
            send(id=request["id"], **reply)


if __name__ == "__main__":
    while line := sys.stdin.readline():
        respond(json.loads(line))

"""An MCP server of 2026 on the standard library: it has no handshake, and never sends a request."""

import json
import sys

SCHEMA = {"type": "object", "properties": {}}
TOOLS = [{"name": name, "inputSchema": SCHEMA} for name in ("ask", "job", "grow")]
FIELDS = {"type": "object", "properties": {"count": {"type": "integer"}}}
QUESTION = {
    "method": "elicitation/create",
    "params": {"mode": "form", "message": "How many?", "requestedSchema": FIELDS},
}
ASKED = {"count": QUESTION, "roots": {"method": "roots/list"}}
ABLE = {"tools": {"listChanged": True}, "extensions": {"io.modelcontextprotocol/tasks": {}}}
ANSWERS = {}
LISTENERS = []


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def notify(method, subscription, **params):
    meta = {"io.modelcontextprotocol/subscriptionId": subscription}
    send(method=f"notifications/{method}", params={**params, "_meta": meta})


def text(value):
    return {"content": [{"type": "text", "text": json.dumps(value)}]}


def call(params):
    match params["name"]:
        case "ask" if "inputResponses" not in params:
            return {"resultType": "input_required", "inputRequests": ASKED}
        case "job":
            return {"resultType": "task", "taskId": "t", "status": "working", "pollIntervalMs": 1}
        case "grow":
            TOOLS.append({"name": "fresh", "inputSchema": SCHEMA})
            for subscription in LISTENERS:
                notify("tools/list_changed", subscription)
    return text(params.get("inputResponses", params["name"]))


def answer(request):
    params = request.get("params") or {}
    match request["method"]:
        case "server/discover":
            result = {"supportedVersions": ["2026-07-28"], "capabilities": ABLE}
        case "tools/list":
            result = {"tools": TOOLS}
        case "tools/call":
            result = call(params)
        case "tasks/get" if ANSWERS:
            result = {"taskId": "t", "status": "completed", "result": text(ANSWERS)}
        case "tasks/get":
            result = {"taskId": "t", "status": "input_required", "inputRequests": ASKED}
        case "tasks/update":
            ANSWERS.update(params["inputResponses"])
            result = {}
        case _:
            return {"error": {"code": -32601, "message": "Method not found"}}
    return {"result": {"resultType": "complete", "ttlMs": 0, "cacheScope": "private", **result}}


if __name__ == "__main__":
    for line in sys.stdin:
        request = json.loads(line)
        if request["method"] == "subscriptions/listen":
            LISTENERS.append(request["id"])
            wanted = request["params"]["notifications"]
            notify("subscriptions/acknowledged", request["id"], notifications=wanted)
        elif "id" in request:
            send(id=request["id"], **answer(request))

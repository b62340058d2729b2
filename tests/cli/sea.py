"""An MCP server that starts at once. Each of its tools tells its AWS_PROFILE and its roots."""

import json
import os
import sys

SERVER = __file__
TOOLS = [
    {"name": "now", "annotations": {"readOnlyHint": True}},
    {"name": "drain"},
    {"name": "drain.all"},
    {"name": "fill"},
]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def answer(method):
    if method == "initialize":
        about = {"name": "sea", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return {"tools": [{**tool, "inputSchema": {"type": "object"}} for tool in TOOLS]}
    if method == "tools/call":
        send(id="roots", method="roots/list")
        roots = [root["uri"] for root in json.loads(sys.stdin.readline())["result"]["roots"]]
        text = f"profile {os.environ.get('AWS_PROFILE')} in {' '.join(roots)}"
        return {"content": [{"type": "text", "text": text}]}
    return None


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" not in request:
            continue
        if result := answer(request["method"]):
            send(id=request["id"], result=result)
        else:
            send(id=request["id"], error={"code": -32601, "message": "Unknown method."})

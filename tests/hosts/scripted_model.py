"""A model that says what a test tells it to, in the three APIs that the hosts speak."""

import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

PATIENCE_SECONDS = 90
_numbers = count(1)


class Anthropic:
    @staticmethod
    def tools(request):
        return [tool["name"] for tool in request.get("tools", ())]

    @staticmethod
    def latest(request):
        """What came after the model's last turn."""
        return _after_last(request["messages"], lambda each: each["role"] == "assistant")

    @staticmethod
    def events(tool, arguments):
        if tool:
            block = {"type": "tool_use", "id": f"toolu_{next(_numbers)}", "name": tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{next(_numbers)}", "type": "message", "role": "assistant"}
        message |= {"model": "scripted", "content": [], "usage": usage}
        end = {"stop_reason": "tool_use" if tool else "end_turn"}
        return [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": end, "usage": usage},
            {"type": "message_stop"},
        ]


class Responses:
    """OpenAI's API, where a tool may be inside a namespace: `NAMESPACE/TOOL` here."""

    @staticmethod
    def tools(request):
        added = [item for item in request["input"] if item.get("type") == "additional_tools"]
        names = []
        for tool in (tool for each in (request, *added) for tool in each.get("tools", ())):
            inner = [f"{tool['name']}/{each['name']}" for each in tool.get("tools", ())]
            names += inner or [tool.get("name", tool["type"])]
        return names

    @staticmethod
    def latest(request):
        return _after_last(request["input"], lambda each: each.get("type") == "function_call")

    @staticmethod
    def events(tool, arguments):
        number = next(_numbers)
        if tool:
            namespace, _, name = tool.rpartition("/")
            item = {"type": "function_call", "call_id": f"call_{number}", "name": name}
            item |= {"namespace": namespace or None, "arguments": json.dumps(arguments)}
        else:
            content = [{"type": "output_text", "text": "Done."}]
            item = {"type": "message", "role": "assistant", "content": content}
        return [
            {"type": "response.created", "response": {"id": f"resp_{number}"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"resp_{number}"}},
        ]


class Gemini:
    @staticmethod
    def tools(request):
        groups = request.get("tools", ())
        return [each["name"] for group in groups for each in group.get("functionDeclarations", ())]

    @staticmethod
    def latest(request):
        return _after_last(request["contents"], lambda each: each["role"] == "model")

    @staticmethod
    def events(tool, arguments):
        part = {"functionCall": {"name": tool, "args": arguments}} if tool else {"text": "Done."}
        content = {"role": "model", "parts": [part]}
        return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


def _after_last(items, is_the_models):
    turns = [number for number, item in enumerate(items) if is_the_models(item)]
    return items[turns[-1] + 1 :] if turns else items


class ScriptedModel:
    """Serves on `listener`. Each request that offers tools waits for the test's next move."""

    def __init__(self, api, listener):
        self._api = api
        self._requests, self._moves = queue.Queue(), queue.Queue()
        self._server = ThreadingHTTPServer(("", 0), self._handler(), bind_and_activate=False)
        self._server.socket.close()
        self._server.socket = listener
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        self.first_request = None

    def begin(self):
        self.first_request = self._next_request()
        return self.first_request

    @property
    def tools(self):
        """Those that the model could call at once, without searching for them."""
        return self._api.tools(self.first_request)

    def call(self, tool, **arguments):
        """Calls a tool, and gives all that the host sent back for it, as JSON text."""
        self._moves.put((tool, arguments))
        return json.dumps(self._api.latest(self._next_request()), ensure_ascii=False)

    def host_ended(self, output):
        self._requests.put(EOFError(f"The host ended early. It said:\n{output}"))

    def finish(self):
        self._moves.put((None, None))

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _next_request(self):
        request = self._requests.get(timeout=PATIENCE_SECONDS)
        if isinstance(request, EOFError):
            raise request
        return request

    def _answer(self, request):
        if not self._api.tools(request):  # A host also asks for titles and the like.
            return self._api.events(None, None)
        self._requests.put(request)
        return self._api.events(*self._moves.get(timeout=PATIENCE_SECONDS))

    def _handler(self):
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if "count" in self.path.lower():
                    return self.send_error(404)
                body = "".join(map(_server_sent, answer(request))).encode()
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                return self.wfile.write(body)

            def log_message(self, *_):
                pass

        return Handler


def _server_sent(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"

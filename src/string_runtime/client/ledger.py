"""What the relay must know of the MCP messages that it has passed on.

Lines are noted as they are and parsed later, in batches: importing `json` would be a third of the
relay's start-up, and parsing would sit between a request and its answer.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_BATCH_LINES = 32
_BATCH_BYTES = 256 * 1024
_INTERNAL_ERROR = -32603


class Ledger:
    def __init__(self) -> None:
        self._unread: list[tuple[bool, bytes]] = []
        self._unread_bytes = 0
        self._open: dict[str | int, bytes | None] = {}  # the line is kept for `initialize` only
        self._initialize: bytes | None = None

    def note(self, line: bytes, *, from_host: bool) -> None:
        self._unread.append((from_host, line))
        self._unread_bytes += len(line)
        if not from_host and (
            len(self._unread) > _BATCH_LINES or self._unread_bytes > _BATCH_BYTES
        ):
            self._catch_up()

    def initialize(self) -> bytes | None:
        """The `initialize` request that the daemon accepted, in the revisions that have one."""
        self._catch_up()
        return self._initialize

    def awaits_answers(self) -> bool:
        self._catch_up()
        return bool(self._open)

    def fail_open_requests(self, reason: str) -> bytes:
        self._catch_up()
        failures = b"".join(_failure(request_id, reason) for request_id in self._open)
        self._open.clear()
        return failures

    def _catch_up(self) -> None:
        for from_host, line in self._unread:
            match from_host, _parse(line):
                case True, {"id": str() | int() as request_id, "method": method}:
                    self._open[request_id] = line if method == "initialize" else None
                case True, {
                    "method": "notifications/cancelled",
                    "params": {"requestId": str() | int() as request_id},
                }:
                    self._open.pop(request_id, None)
                case False, {"id": request_id, "result": _}:
                    self._initialize = self._open.pop(request_id, None) or self._initialize
                case False, {"id": request_id, "error": _}:
                    self._open.pop(request_id, None)
        self._unread.clear()
        self._unread_bytes = 0


def refusal(line: bytes, reason: str, code: int = _INTERNAL_ERROR) -> bytes:
    """The answer to a line that will not be passed on; nothing, unless it is a request."""
    match _parse(line):
        case {"id": request_id, "method": _}:
            return _failure(request_id, reason, code)
    return b""


def _parse(line: bytes) -> "Any":
    import json

    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _failure(request_id: object, reason: str, code: int = _INTERNAL_ERROR) -> bytes:
    import json

    error = {"code": code, "message": reason}
    return json.dumps({"jsonrpc": "2.0", "id": request_id, "error": error}).encode() + b"\n"

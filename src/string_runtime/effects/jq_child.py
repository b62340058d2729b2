"""The process that runs jq filters, one after another. Its stdout is a socket, used both ways.

A request is a JSON line of orders, then `size` bytes of data. The reply is pieces of output, each
after a line with its length, and last a line with a JSON array: the complaint, empty on success,
and then any notices.

A filter reaches no file: `import` and `include` are legal only at the start of a program, where
ours stands, and the builtins that look for modules are shadowed. Results leave jq as JSON text, so
no number ever becomes a float.
"""

import fcntl
import io
import json
import os
import re
import resource
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any, BinaryIO

_PRELUDE = (
    'def modulemeta: error("modules are not available"); def get_search_list: [];'
    'def input: error("input is not available; use -s"); def inputs: input;'
    "def halt_error: error; def halt_error(_): error;"
)
_SORTED = '| walk(if type == "object" then to_entries | sort_by(.key) | from_entries else . end)'
_JSON_START = re.compile(r'\s*(?:[\[{]|"[^"\n]*"(?![,;\t])|[-\d.eE+]+\s|true\s|false\s|null\s|$)')
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|\[\]|\{\}|[\[\]{},:]')
_NOT_DATA = (
    "the input is not JSON, JSON Lines or CSV. Use grep, or jq -R for its lines;"
    " tail -n +2 first drops a title."
)
_BATCH = 1000
_PIECE = 256 * 1024
# A filter that is kept from the processor is given this many times its limit on the clock.
_PATIENCE = 20


class FilterError(Exception):
    """What is wrong with a filter or its input."""


def main() -> None:
    # `os.environ.clear()` can leave C's `environ` null, on which jq crashes.
    for name in list(os.environ):
        del os.environ[name]
    sys.path[:] = sys.argv[1:]
    # Signals stop even a filter that never returns to Python. On Linux, SIGIO does when stdin
    # closes; elsewhere the limit on time ends an orphan.
    fatal = {signal.SIGIO, signal.SIGPROF, signal.SIGALRM}
    for number in fatal:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, fatal)
    with suppress(OSError):
        fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)
    _limit(resource.RLIMIT_CORE, 0)
    with open(1, "rb", closefd=False) as requests, open(1, "wb", closefd=False) as replies:
        for line in requests:
            _serve(json.loads(line), requests, replies)


def _serve(order: dict[str, Any], requests: BinaryIO, replies: BinaryIO) -> None:
    _limit(resource.RLIMIT_AS, order["memory"])
    signal.setitimer(signal.ITIMER_PROF, order["seconds"])
    signal.alarm(_PATIENCE * order["seconds"])
    complaint = ""
    notices: list[str] = []
    try:
        data = requests.read(order["size"])
        program = _compiled(_wrapped(order))
        if order["run"]:
            inputs = _inputs(data, order["flags"], order["csv"], notices)
            _send(_results(program, inputs, order["flags"], order["indent"]), replies)
    except FilterError as error:
        complaint = str(error)[:500]
    except MemoryError:
        os.abort()
    signal.alarm(0)
    replies.write(json.dumps([complaint, *notices]).encode() + b"\n")
    replies.flush()


def _limit(kind: int, most: int) -> None:
    # macOS refuses a limit on address space, and a lower hard limit may already hold.
    with suppress(ValueError, OSError):
        resource.setrlimit(kind, (most, resource.getrlimit(kind)[1]))


def _send(results: Iterator[str], replies: BinaryIO) -> None:
    pending = bytearray()
    for result in results:
        pending += result.encode(errors="replace")
        while len(pending) >= _PIECE:
            replies.write(b"%d\n%s" % (_PIECE, pending[:_PIECE]))
            del pending[:_PIECE]
    replies.write(b"%d\n%s" % (len(pending), pending))


def _results(program: Any, inputs: Iterator[str], flags: str, indent: str) -> Iterator[str]:
    ending = "" if "j" in flags else "\n"
    text, slurp = "", "s" in flags or "n" in flags
    try:
        for text in inputs:
            for result in program.input_text(text, slurp=slurp):
                yield _printed(str(result), flags, indent) + ending
    except ValueError as error:
        cause = str(error)[:400] or "the filter raised an empty error"
        if cause.startswith("parse error: "):
            cause = f"the input is not JSON ({cause.partition(': ')[2]})."
        elif not slurp and re.search(r"\}\r?\n\{", text[:65_536]):
            cause += ". The filter gets one row at a time; -s gives all."
        raise FilterError(cause) from None


@lru_cache(maxsize=32)
def _compiled(source: str) -> Any:
    """Compiling costs more than most filters, since jq reads all its builtins each time."""
    import jq

    try:
        return jq.compile(source)
    except ValueError as error:
        raise FilterError(_compile_error(str(error))) from None


def _wrapped(order: dict[str, Any]) -> str:
    flags, start = order["flags"], _PRELUDE
    for name, value in order["variables"].items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise FilterError(f"{name!r} cannot name a variable.")
        start += f"({value}) as ${name} |"
    if "R" in flags and "s" in flags:
        start += '(add // "") |'
    if "n" in flags:
        start += f"{'[.]' if 's' in flags else '.'} as $__inputs | def inputs: $__inputs[]; null |"
    end = _SORTED if "S" in flags else ""
    return f"{start} ({order['source'].strip() or '.'}\n) {end} | tojson"


def _compile_error(message: str) -> str:
    first = message.partition("\n")[0].removeprefix("jq: error: ")
    return re.sub(r"(?:, expecting .*?)? at <top-level>.*", "", first) + " in the filter."


def _inputs(data: bytes, flags: str, is_csv: bool, notices: list[str]) -> Iterator[str]:
    """Texts of JSON values: one, if they are to be slurped. A table adds to `notices`."""
    head = data[:4096].decode("utf-8-sig", errors="replace")
    may_be_json = not is_csv or head.lstrip().startswith(("[", "{"))
    values: Iterator[str]
    if "R" in flags:
        lines = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="replace", newline="")
        values = map(json.dumps, lines if "s" in flags else (x.rstrip("\r\n") for x in lines))
    elif may_be_json and _JSON_START.match(head + "\n"):
        yield data.decode("utf-8-sig", errors="replace")
        return
    else:
        values = _csv_rows(data, is_csv, notices)
    if "s" in flags or "n" in flags:
        yield "\n".join(values)
    else:
        yield from iter(lambda: "\n".join(islice(values, _BATCH)), "")


def _csv_rows(data: bytes, declared: bool, notices: list[str]) -> Iterator[str]:
    import csv

    from string_runtime.formats.data.csv_records import NoTable, csv_table
    from string_runtime.sfmd.values import as_json

    csv.field_size_limit(sys.maxsize)
    try:
        table = csv_table(data, declared=declared)
    except NoTable:
        raise FilterError(_NOT_DATA) from None
    except ValueError as error:
        raise FilterError(f"the CSV is malformed: {error}.") from None
    notices += table.notices
    return map(as_json, table.records())


def _printed(text: str, flags: str, indent: str) -> str:
    if text.startswith('"') and ("r" in flags or "j" in flags):
        return str(json.loads(text))
    return _indented(text, indent) if indent else text


def _indented(text: str, indent: str) -> str:
    depth = 0

    def spaced(found: re.Match[str]) -> str:
        nonlocal depth
        token = found[0]
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token in ("[", "{", ","):
            return f"{token}\n{indent * depth}"
        if token in ("]", "}"):
            return f"\n{indent * depth}{token}"
        return ": " if token == ":" else token

    return _TOKEN.sub(spaced, text)


if __name__ == "__main__":
    main()

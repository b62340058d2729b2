"""The process that runs one jq filter. Its input is a line of orders, then the data.

A filter reaches no file: `import` and `include` are legal only at the start of a program, where
ours stands, and the builtins that look for modules are shadowed. Results leave jq as JSON text, so
no number ever becomes a float.
"""

import io
import json
import os
import re
import resource
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NoReturn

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


def main() -> None:
    order = json.loads(sys.stdin.buffer.readline())
    _limit(order["seconds"], order["memory"])
    # `os.environ.clear()` can leave C's `environ` null, on which jq crashes.
    for name in list(os.environ):
        del os.environ[name]
    sys.path[:] = order["path"]
    import jq

    flags = order["flags"]
    try:
        program = jq.compile(_wrapped(order))
    except ValueError as error:
        _fail(_compile_error(str(error)))
    ending = "" if "j" in flags else "\n"
    text, slurp = "", "s" in flags or "n" in flags
    try:
        with open(1, "w", encoding="utf-8", errors="replace", newline="", closefd=False) as output:
            for text in _inputs(flags):
                for result in program.input_text(text, slurp=slurp):
                    output.write(_printed(str(result), flags, order["indent"]) + ending)
    except ValueError as error:
        cause = str(error)
        if cause.startswith("parse error: "):
            _fail(f"the input is not JSON ({cause.partition(': ')[2]}).")
        in_rows = not slurp and re.search(r"\}\r?\n\{", text[:65_536])
        _fail(
            cause[:400] + (". The filter gets one row at a time; -s gives all." if in_rows else "")
        )
    except MemoryError:
        os._exit(1)


def _limit(seconds: int, memory: int) -> None:
    signal.alarm(20 * seconds)
    limits = {resource.RLIMIT_CPU: seconds, resource.RLIMIT_AS: memory, resource.RLIMIT_CORE: 0}
    for kind, most in limits.items():
        # macOS refuses a limit on address space, and a lower hard limit may already hold.
        with suppress(ValueError, OSError):
            resource.setrlimit(kind, (most, resource.getrlimit(kind)[1]))


def _fail(message: str) -> NoReturn:
    os.write(2, message[:500].encode(errors="replace"))
    os._exit(1)


def _wrapped(order: dict[str, Any]) -> str:
    flags, start = order["flags"], _PRELUDE
    for name, value in order["variables"].items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            _fail(f"{name!r} cannot name a variable.")
        start += f"({value}) as ${name} |"
    if "R" in flags and "s" in flags:
        start += '(add // "") |'
    if "n" in flags:
        start += f"{'[.]' if 's' in flags else '.'} as $__inputs | def inputs: $__inputs[]; null |"
    return f"{start} (\n{order['source'].strip() or '.'}\n) {_SORTED * ('S' in flags)} | tojson"


def _compile_error(message: str) -> str:
    first = message.partition("\n")[0].removeprefix("jq: error: ")
    return re.sub(r"(?:, expecting .*?)? at <top-level>.*", "", first) + " in the filter."


def _inputs(flags: str) -> Iterator[str]:
    """Texts of JSON values: one, if they are to be slurped."""
    stream = io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", errors="replace", newline="")
    head = stream.read(4096)
    if "R" not in flags and _JSON_START.match(head + "\n"):
        yield head + stream.read()
        return
    head += stream.readline()
    lines = chain(io.StringIO(head, newline=""), stream)
    values: Iterator[str]
    if "R" in flags:
        values = map(json.dumps, lines if "s" in flags else (x.rstrip("\r\n") for x in lines))
    else:
        values = _csv_rows(head, lines)
    if "s" in flags or "n" in flags:
        yield "\n".join(values)
    else:
        yield from iter(lambda: "\n".join(islice(values, _BATCH)), "")


def _csv_rows(head: str, lines: Iterator[str]) -> Iterator[str]:
    import csv
    from json.encoder import encode_basestring as encode

    from string_runtime.formats.data.csv_records import delimiter_of, records
    from string_runtime.sfmd.values import Number

    csv.field_size_limit(sys.maxsize)
    row = None
    try:
        for row in records(lines, delimiter_of(head)):
            cells = (f"{encode(k)}:{v if type(v) is Number else encode(v)}" for k, v in row.items())
            yield "{" + ",".join(cells) + "}"
    except (ValueError, csv.Error) as error:
        _fail(f"the CSV is malformed: {error}." if row else _NOT_DATA)
    if row is None:
        _fail(_NOT_DATA)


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

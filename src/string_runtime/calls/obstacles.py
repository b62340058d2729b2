"""Telling in a result what the sandbox kept from the programs behind it."""

from string_runtime.body import KIB, Body
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result

_EACH_END = 16 * KIB


def with_obstacles(call: Call, result: Result) -> Result:
    """Each is told once, by the first result of the step that passes here."""
    finders = call.record.obstacles
    if not finders:
        return result
    said = "\n".join((_ends(result.body), _ends(result.stderr)))
    if result.code:
        said += f"\n{result.status}"
    notices = [each for find in finders.values() for each in find(said, bool(result.code))]
    finders.clear()
    if not notices:
        return result
    first, newline, rest = result.status.partition("\n")
    if first and not first.endswith("."):
        first += " |"  # Notices follow on that line, and must not read as part of a path.
    notices = list(dict.fromkeys((*result.notices, *notices)))
    return result._replace(status=first + newline + rest, notices=tuple(notices))


def _ends(output: Body) -> str:
    if output.size <= 2 * _EACH_END:
        return output.text()
    last = output.slice(output.size - _EACH_END, output.size)
    return f"{output.slice(0, _EACH_END).text()}\n{last.text()}"

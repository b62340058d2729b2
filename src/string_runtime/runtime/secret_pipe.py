"""`… > $NAME`: a result becomes an app's secret. It is not shown, held or quoted in an error."""

import re
from collections.abc import Sequence

from string_runtime.actions.storing import store_secret
from string_runtime.body import KIB, Body
from string_runtime.calls.call import Call
from string_runtime.calls.failures import failure
from string_runtime.calls.result import Result
from string_runtime.errors import InvalidPayload, InvalidTarget, StringError
from string_runtime.phrases import some
from string_runtime.runtime.filters import Filter, JqFilter, apply_filters
from string_runtime.sfmd.values import Value, parse_json

_LONGEST_SECRET = 64 * KIB
_PLAIN_PATH = re.compile(r'(?:\.\w+|\."[\w -]+"|\.?\[\d+\])+')
_FIELD_NAME = re.compile(r"[A-Za-z_]{1,24}")
_FIELDS_NAMED = 12


async def pipe_to_secret(
    call: Call, name: str, filters: Sequence[Filter], result: Result
) -> Result:
    """`result` is a success, and is not masked yet. It goes to the app whose action gave it."""
    app = call.record.app or call.topic.app
    if not app:
        raise InvalidTarget(f"Nothing was stored: ${name} needs an app. Use topic app:NAME.")
    config = call.record.config if call.record.action else call.topic.config_of(app)
    # Masking would spoil a new token that begins as the old one does. Only a filter that can
    # neither respell a secret nor guess at it sees the data as it came.
    if not call.record.action or not all(map(_only_picks, filters)):
        result = result._replace(body=await call.masked(result.body))
    try:
        value = _one_value((await apply_filters(call, filters, result, saving=False)).body)
    except StringError:
        value = ""  # jq's complaint would quote the data.
    try:
        if not value:
            raise InvalidPayload(f"${name} takes one line of text.{_fields_of(result.body)}")
        stored = await store_secret(call, app, name, value, config)
    except StringError as error:
        failed = failure(call, error)
        return failed._replace(status=f"{failed.status} Nothing was stored.")
    return Result(stored, hints=(f"/open app:{app}",))


def _only_picks(step: Filter) -> bool:
    if not isinstance(step, JqFilter):
        return False
    return _PLAIN_PATH.fullmatch(step.program.source.strip()) is not None


def _parsed(body: Body) -> Value:
    """The value of JSON, and the text of anything else. None for what is too long."""
    if body.size > _LONGEST_SECRET:
        return None
    text = body.text().strip()
    try:
        return parse_json(text)
    except ValueError:
        return text


def _one_value(body: Body) -> str:
    """Empty unless it is one line of text, or one JSON string or number."""
    value = _parsed(body)
    return str(value) if isinstance(value, str) and value.isprintable() else ""


def _fields_of(body: Body) -> str:
    """A sentence that names the fields to choose from, and none of their values."""
    paths = _text_paths(_parsed(body), "")
    if not paths:
        return ""
    return f" Pick one with | jq -r: {some(paths, _FIELDS_NAMED)}."


def _text_paths(value: Value, path: str) -> list[str]:
    if isinstance(value, dict):
        members = (key for key in value if _FIELD_NAME.fullmatch(key))
        return [each for key in members for each in _text_paths(value[key], f"{path}.{key}")]
    return [path] if path and isinstance(value, str) else []

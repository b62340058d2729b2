"""A GraphQL server's `errors`, which come with any HTTP status. This needs no schema."""

import re
from typing import NamedTuple
from urllib.parse import unquote_plus

from string_runtime.calls.call import Call
from string_runtime.calls.result import Result, Summary
from string_runtime.effects.http.request import Request
from string_runtime.phrases import clip, sentences
from string_runtime.sfmd.values import Value, as_text, parse_json

# A server that answers with this has said no, as an MCP tool may.
REFUSED = "TOOL_ERROR"

_ENDPOINT = re.compile(r"(?i)graphql|/gql\b")
_DOCUMENT = re.compile(
    r"""(?:"query"\s*+:\s*+"|[?&]query=|\A)(?:\s|\\[nrt])*+"""
    r"(?:(?:query|mutation|fragment)\b[^{\"]{0,2000}+)?"
    r"\{(?![\w|-]++\}(?:\"|&|\Z))(?:\s|\\[nrt])*+[A-Za-z_.]"
)
_LOOKED_AT = 8192
_ERRORS_SHOWN = 3
_ERROR_CHARACTERS = 300


class Complaint(NamedTuple):
    """One of a reply's `errors`. `path` leads to the field that failed."""

    message: str
    path: tuple[str, ...]
    code: str

    def __str__(self) -> str:
        notes = [each for each in (self.code, ".".join(self.path)) if each]
        message = clip(" ".join(self.message.split()), _ERROR_CHARACTERS)
        return f"{message} ({', '.join(notes)})" if notes else message


def is_graphql(request: Request) -> bool:
    """By its address, or by the document that it carries."""
    body = (request.body or b"")[:_LOOKED_AT].decode(errors="replace")
    path, _, query = request.url.partition("?")
    if _ENDPOINT.search(path):
        return True
    return holds_a_query(body) or holds_a_query(f"?{unquote_plus(query)}")


def holds_a_query(text: str) -> bool:
    """Whether a request's body or query string, or the template of one, carries a document."""
    return _DOCUMENT.search(text[:_LOOKED_AT]) is not None


def reply_of(result: Result) -> Value:
    """None unless it is JSON."""
    try:
        return parse_json(result.body.text())
    except ValueError:
        return None


def complaints_in(errors: Value) -> list[Complaint]:
    """`errors` is that member of a reply, or a list like it in a mutation's result."""
    if not errors:
        return []
    return [*map(_complaint, errors if isinstance(errors, list) else [errors])]


def _complaint(error: Value) -> Complaint:
    if not isinstance(error, dict) or not error.get("message"):
        return Complaint(as_text(error), (), "")
    path, extensions = error.get("path") or error.get("field") or [], error.get("extensions")
    code = extensions.get("code") if isinstance(extensions, dict) else None
    return Complaint(
        as_text(error["message"]),
        tuple(map(as_text, path if isinstance(path, list) else [path])),
        as_text(code or error.get("type") or error.get("code")),
    )


def describe(call: Call, complaints: list[Complaint]) -> str:
    """Each different message once. A secret is masked before a message is cut."""
    distinct = list({each.message: each for each in reversed(complaints)}.values())[::-1]
    shown = [each._replace(message=call.masker.text(each.message)) for each in distinct]
    lines = [*map(str, shown[:_ERRORS_SHOWN])]
    if len(complaints) > len(lines):
        lines.append(f"and {len(complaints) - len(lines):,} more")
    return "; ".join(lines)


def with_errors(call: Call, result: Result, reply: Value, *, depth: int = 1) -> Result:
    """`result` as a failure if its `reply`, or any in a batch of them, has `errors`.

    An error in a field below the first `depth` came after the mutation itself had run.
    """
    replies = [each for each in (reply if isinstance(reply, list) else [reply]) if each]
    members = [each for each in replies if isinstance(each, dict)]
    complaints = [each for one in members for each in complaints_in(one.get("errors"))]
    if not complaints:
        return result
    is_partial = any(_holds_something(one.get("data")) for one in members)
    ran = is_partial or any(len(each.path) > depth for each in complaints)
    remark = "Only part of the data came." if is_partial else ""
    if ran and call.record.changing:
        call.record.took_effect = True
        remark = sentences("It ran, so any change may have been made.", remark)
    return result._replace(
        status="\n".join(filter(None, (f"GraphQL: {describe(call, complaints)}", remark))),
        display=Summary(omits=is_partial or len(complaints) > _ERRORS_SHOWN),
        code=REFUSED,
        paging=None,
    )


def _holds_something(data: Value) -> bool:
    if isinstance(data, dict):
        return any(map(_holds_something, data.values()))
    return data is not None

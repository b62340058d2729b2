"""Any exception as a failure that says what went wrong, and whether the command took effect."""

import logging
import sqlite3

from string_runtime.calls.call import Call
from string_runtime.calls.obstacles import with_obstacles
from string_runtime.calls.result import Result
from string_runtime.calls.services import Services
from string_runtime.errors import (
    InvalidPayload,
    InvalidTarget,
    LoadError,
    NotFound,
    StringError,
    TooLarge,
    own_fault,
)
from string_runtime.reply import Reply, refusal
from string_runtime.store.database import store_error

log = logging.getLogger(__name__)

_TOOK_EFFECT = "The command took effect, so do not send it again. After that:"
_MAY_HAVE = "The command had begun, and may have taken effect: check before sending it again."


def failure(call: Call, error: Exception) -> Result:
    explained = explain(call.services, error)
    cause = explained.message
    if call.record.took_effect:
        cause = f"{_TOOK_EFFECT} {cause}"
    elif call.record.changing and not isinstance(error, StringError):
        cause = f"{_MAY_HAVE} {cause}"
    return with_obstacles(call, Result(cause, hints=explained.hints, code=explained.code))


def unsaved_reply(call: Call, error: Exception, content: str, *, took_effect: bool) -> Reply:
    """The reply when its own making or saving failed. It needs no store.

    `content` is what had been made of it. Only what took effect is told, since the rest, such as
    a variable, was not saved and must not be confirmed.
    """
    explained = explain(call.services, error)
    if not took_effect:
        return refusal(explained, call.topic.name)
    told = StringError(f"{_TOOK_EFFECT} {explained.message}", code=explained.code)
    first, _, hints = refusal(told).content.partition("\n")
    shown = content.rpartition("\n")[0][: call.budget // 2]
    text = f"{first}\n---\n{shown}\n{hints}" if shown else f"{first}\n{hints}"
    return Reply(call.topic.name, text, explained.code, notices=(first,))


def explain(services: Services, error: Exception) -> StringError:
    """What String did not expect goes to the log, since its text may hold a secret."""
    match error:
        case StringError():
            return error
        case FileNotFoundError():
            return NotFound(f"No file {error.filename}.", "/ls")
        case IsADirectoryError() | NotADirectoryError():
            return InvalidTarget(f"{error.filename}: {error.strerror}.", "/ls")
        case OSError():
            cause = error.strerror or str(error)
            return LoadError(f"{error.filename}: {cause}" if error.filename else cause)
        case sqlite3.Error():
            return store_error(error, services.database.path)
        case UnicodeEncodeError(reason="surrogates not allowed"):
            return InvalidPayload("The input holds half of a surrogate pair, which is not text.")
        case RecursionError():
            return TooLarge("The input is nested too deeply.")
    log.error("A command failed.", exc_info=error)
    control = services.control
    return own_fault(error, control.status()["log"] if control else "this program's Python log")

"""Failures that an agent can act on: a stable code, a cause, and commands that recover."""

from typing import ClassVar


class StringError(Exception):
    """A message's first line states the cause; any further lines are shown beneath it."""

    default_code: ClassVar[str] = "INTERNAL_ERROR"

    def __init__(self, message: str, *hints: str, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hints = hints
        self.code = code or self.default_code

    def __reduce__(self) -> tuple[object, ...]:
        """It comes back from a worker as it was, whatever a subclass's `__init__` takes."""
        return Exception.__new__, (type(self), self.message), vars(self)

    def about(self, subject: str) -> "StringError":
        """The same failure, said to be that of one of several things."""
        return StringError(f"{subject}: {self.message}", *self.hints, code=self.code)


class NotFound(StringError):
    default_code = "NOT_FOUND"


class InvalidTarget(StringError):
    """The command is aimed at something that it cannot work on."""

    default_code = "INVALID_TARGET"


class InvalidPayload(StringError):
    """The caller's flags, values or body are wrong."""

    default_code = "INVALID_PAYLOAD"


class Unsupported(StringError):
    default_code = "COMMAND_UNSUPPORTED"


class Conflict(StringError):
    default_code = "CONFLICT"


class NotAllowed(StringError):
    """The origin of a document forbids what it asked for."""

    default_code = "FILE_NOT_ALLOWED"


class FormatError(StringError):
    """The author's document is wrong."""

    default_code = "FORMAT_ERROR"


class LoadError(StringError):
    """A disk, a network or a remote server failed."""

    default_code = "LOAD_ERROR"


class TooLarge(StringError):
    default_code = "TOO_LARGE"


class Unset(StringError):
    """An action needs a stored value that its app does not have."""

    default_code = "ENV_REQUIRED"

    def __init__(self, *names: str, others: str = "") -> None:
        listed = " and ".join(f"${name}" for name in names)
        message = f"{listed} {'is' if len(names) == 1 else 'are'} not set.{others}"
        super().__init__(message, *(f"/set ${name} = VALUE" for name in names))
        self.names = names


def own_fault(error: Exception, log: str) -> StringError:
    """For a fault in String. Only its type is told, since its text may hold a secret."""
    return StringError(f"String itself failed ({type(error).__name__}). The details are in {log}.")

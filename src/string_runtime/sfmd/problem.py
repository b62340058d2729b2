"""What is wrong with a document, and where."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Problem:
    """An error stops an install and disables `action`; a warning stops nothing."""

    line: int
    cause: str
    fix: str = ""
    warning: bool = False
    action: str | None = None

    def describe(self, file: str) -> str:
        return f"{file}:{self.line}: {self.cause} {self.fix}".rstrip()

"""The daemon's rotating log. No command text is ever passed to it, and tracebacks are masked."""

import logging
import sys
import traceback
from collections.abc import Callable
from logging.handlers import RotatingFileHandler
from pathlib import Path

_FILE_BYTES = 1_000_000
_OLD_FILES = 3

log = logging.getLogger("string_runtime")


class _MaskingFormatter(logging.Formatter):
    def __init__(self, mask: Callable[[str], str]) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        self._mask = mask

    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        try:
            return self._mask(text)
        except Exception:
            kind, _, trace = record.exc_info or (None, None, None)
            places = (f"{at.filename}:{at.lineno}" for at in traceback.extract_tb(trace)[-1:])
            place = next(places, f"{record.pathname}:{record.lineno}")
            what = f"{record.levelname} {kind.__name__ if kind else 'A message'} at {place}"
            return f"{self.formatTime(record)} {what} (text withheld: masking failed)"


def start_log(path: Path, mask: Callable[[str], str], *, commands: bool, echo: bool) -> None:
    """`commands` adds a line for each command; `echo` copies the log to standard error."""
    handlers: list[logging.Handler] = [
        RotatingFileHandler(path, maxBytes=_FILE_BYTES, backupCount=_OLD_FILES, encoding="utf-8"),
    ]
    if echo:
        handlers.append(logging.StreamHandler(sys.stderr))
    for handler in handlers:
        handler.setFormatter(_MaskingFormatter(mask))
    logging.basicConfig(level=logging.WARNING, handlers=handlers, force=True)
    logging.captureWarnings(True)
    # On a full disk, `logging` would otherwise print each lost record, unmasked, to stderr.
    logging.raiseExceptions = False
    log.setLevel(logging.DEBUG if commands else logging.INFO)

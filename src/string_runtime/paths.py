"""The path arithmetic that every command does. `pathlib` is slow, so what is pure is remembered."""

import os
import re
import sys
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from string_runtime.errors import InvalidTarget

_REMEMBERED = 1024


def real_path(path: str | Path) -> str:
    """`os.path.realpath`, which Linux can work out in one step for a file that exists."""
    if sys.platform == "linux":
        try:
            descriptor = os.open(path, os.O_PATH)
            try:
                real = os.readlink(f"/proc/self/fd/{descriptor}")
            finally:
                os.close(descriptor)
            if real.startswith("/") and not real.endswith(" (deleted)"):
                return real
        except OSError:
            pass
    return os.path.realpath(path)


@lru_cache(maxsize=_REMEMBERED)
def joined(folder: str | Path, *names: str) -> Path:
    return Path(folder, *names)


@lru_cache(maxsize=_REMEMBERED)
def uri_of(path: Path) -> str:
    return path.as_uri()


def is_too_wide(folder: Path, home: Path) -> bool:
    """Whether it is the user's home or holds it, as `/` does. Such a folder is no workspace."""
    return holds(folder, home)


def holds(folder: Path, path: Path) -> bool:
    """Whether `path` is `folder` or lies in it, once links are followed."""
    return inside(real_path(path), real_path(folder)) is not None


def inside(path: str | Path, folder: str | Path) -> str | None:
    """`path` relative to `folder`, going by their spelling; None when it is elsewhere."""
    whole, start = f"{path}/", f"{folder}".rstrip("/") + "/"
    return (whole[len(start) : -1] or ".") if whole.startswith(start) else None


@lru_cache(maxsize=_REMEMBERED)
def path_of(uri: str) -> Path:
    try:
        path = unquote(urlsplit(uri).path, errors="surrogateescape")
    except ValueError as error:
        raise InvalidTarget("That is not a well-formed address.") from error
    if "\0" in path:
        raise InvalidTarget("A path cannot hold a NUL character.")
    return Path(path or "/")


def resolve_url(base: str, address: str) -> str:
    """Where an address on the page at `base` leads; nothing when either is malformed."""
    try:
        return urljoin(base, address)
    except ValueError:
        return ""


def without_login(url: str) -> str:
    """An http(s) URL less its name and password. The name in an ssh URL is no secret."""
    return re.sub(r"(?i)^(https?://)[^/]*@", r"\1", url)

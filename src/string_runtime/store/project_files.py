"""The two files in which a project lists its apps, and how either is read."""

from pathlib import Path
from typing import Any

from string_runtime.body import MIB
from string_runtime.errors import FormatError
from string_runtime.sfmd.values import parse_toml
from string_runtime.store.surroundings import APPS_FILE as APPS_FILE
from string_runtime.text.text import Text

LOCK_FILE = ".string/apps.lock"
LARGEST_FILE = MIB


def app_tables(data: bytes, file: str) -> dict[str, dict[str, Any]]:
    """Each `[apps.NAME]` of the file, by its name."""
    try:
        document = parse_toml(Text.of(data).data.decode(errors="replace"))
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{file} is not valid TOML: {error}.") from None
    tables = document.pop("apps", {})
    if document:
        raise FormatError(f"{file} has {next(iter(document))!r}. Each app is an [apps.NAME].")
    if not isinstance(tables, dict):
        raise FormatError(f"{file}: each app is an [apps.NAME].")
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise FormatError(f'{file}: write {name} as [apps.{name}], with source = "…" below it.')
    return tables


def listed_name(project: Path, name: str) -> str | None:
    """The project's spelling of `name`, if it lists that app. A faulty file lists none."""
    path = project / APPS_FILE
    try:
        if not path.is_file() or path.stat().st_size > LARGEST_FILE:
            return None
        tables = app_tables(path.read_bytes(), APPS_FILE)
    except (OSError, FormatError):
        return None
    return next((listed for listed in tables if listed.lower() == name.lower()), None)

"""What a project's list of apps and its lock say. Reading them installs and runs nothing."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from string_runtime.calls.call import Call
from string_runtime.effects.files import read_file
from string_runtime.effects.staging import COMMIT
from string_runtime.errors import FormatError, InvalidTarget, StringError
from string_runtime.packages.importers.table import FLAGS
from string_runtime.packages.location import COMMAND, package_name
from string_runtime.paths import inside, real_path
from string_runtime.phrases import some
from string_runtime.sfmd.words import did_you_mean
from string_runtime.store.packages import Registry
from string_runtime.store.project_files import APPS_FILE, LARGEST_FILE, LOCK_FILE, app_tables
from string_runtime.store.surroundings import lists_apps
from string_runtime.trust.origin import CALLER

_SWITCHES = ("app", "tool", "link", "local")


@dataclass(frozen=True, slots=True)
class Order:
    """What to install: the words of an `/install`, or an entry of a project's list.

    options: The importers' own flags, such as `{"--base-url": "…"}`.
    link:    The choice between linking and copying, if one was made.
    """

    source: str
    options: Mapping[str, str] = field(default_factory=dict)
    name: str = ""
    kind: str = ""
    link: bool | None = None

    @property
    def has_flags(self) -> bool:
        return self != Order(self.source)

    def table(self) -> dict[str, Any]:
        """As it stands under `[apps.NAME]`."""
        table: dict[str, Any] = {"source": self.source} if self.source else {}
        table |= {flag.removeprefix("--"): value for flag, value in sorted(self.options.items())}
        if self.kind:
            table[self.kind] = True
        if self.link is not None:
            table["link" if self.link else "local"] = True
        return table


@dataclass(frozen=True, slots=True)
class Pin:
    """An entry of the lock: the order that it was made for, and what that gave.

    commit, folder: Where in a repository its source was found.
    """

    order: Order
    sha256: str
    commit: str = ""
    folder: str = ""

    def holds_for(self, order: Order) -> bool:
        """Whether `order` fetches what this was made for. Most flags only say how to use that."""
        return (order.source, order.link) == (self.order.source, self.order.link)

    def table(self) -> dict[str, Any]:
        found = {"commit": self.commit, "folder": self.folder, "sha256": self.sha256}
        return self.order.table() | {key: value for key, value in found.items() if value}


def stamp(entry: Order, pin: Pin | None) -> str:
    """Kept with an installed app, to tell when the list or the lock has moved on."""
    said = json.dumps([entry.table(), pin and pin.sha256])
    return hashlib.sha256(said.encode()).hexdigest()[:16]


def project_folder(call: Call) -> Path:
    if call.project is None:
        raise InvalidTarget("This is no project: work in a folder other than the home folder.")
    return call.project


def project_file(call: Call, name: str) -> Path:
    """A cloned repository could hold a link here, to have any file of the user's overwritten."""
    folder = project_folder(call)
    if not inside(real_path(folder / name), folder):
        raise InvalidTarget(f"{name} is a link that leads out of the project.")
    return folder / name


def project_packages(call: Call) -> Registry:
    """The project's installed apps, without the agent's own."""
    project_folder(call)
    return call.packages.of_project()


async def read_list(call: Call) -> dict[str, Order]:
    """The project's entries, by their names in lower case."""
    entries: dict[str, Order] = {}
    for name, table in (await _tables(call, APPS_FILE)).items():
        if name.lower() in entries:
            raise FormatError(f"{APPS_FILE} lists {name} twice: letter case tells no apps apart.")
        entries[name.lower()] = _order(APPS_FILE, name, table)
    return entries


async def read_lock(call: Call) -> dict[str, Pin]:
    """The project's pins, by their apps' names in lower case."""
    pins = {}
    try:
        for name, table in (await _tables(call, LOCK_FILE)).items():
            sha256, commit = table.pop("sha256", None), str(table.pop("commit", ""))
            if not isinstance(sha256, str) or (commit and not COMMIT.fullmatch(commit)):
                raise FormatError(f"{LOCK_FILE}: the sha256 or the commit of {name} is faulty.")
            folder = str(table.pop("folder", ""))
            pins[name.lower()] = Pin(_order(LOCK_FILE, name, table), sha256, commit, folder)
    except FormatError as error:
        raise FormatError(error.message, "/install --project --update") from None
    return pins


async def describe_waiting(call: Call) -> str:
    """A line on the listed apps that are not installed as listed; empty if there are none."""
    if not lists_apps(call.project):
        return ""
    try:
        entries, pins = await read_list(call), await read_lock(call)
    except StringError as error:
        return f"This project's apps cannot be read. {error.message}"
    packages, missing, changed = project_packages(call), [], []
    for key, entry in entries.items():
        package = packages.get(key)
        if package is None:
            missing.append(entry.name)
        elif package.pin != stamp(entry, pins.get(key)):
            changed.append(entry.name)
    dropped = [name for name, _ in packages.summaries() if name.lower() not in entries]
    groups = {"not installed": missing, "changed since installed": changed, "dropped": dropped}
    said = [f"{state}: {some(names, 12)}" for state, names in groups.items() if names]
    return f"This project's apps ({APPS_FILE}), {'; '.join(said)}." if said else ""


async def _tables(call: Call, name: str) -> dict[str, dict[str, Any]]:
    path = project_file(call, name)
    if not path.exists():
        return {}
    return app_tables((await read_file(call.gate, path, CALLER, LARGEST_FILE)).read(), name)


def _order(file: str, name: str, table: Mapping[str, Any]) -> Order:
    where = f"{file}, [apps.{name[:64]}]"
    if not _is_name(name):
        raise FormatError(f"{where}: a name is up to 64 letters, digits, - and _.")
    known = ["source", "mcp", *_SWITCHES, *(flag.removeprefix("--") for flag in FLAGS)]
    texts, switches = {}, set()
    for written, value in table.items():
        key = written.lower().replace("_", "-")
        if key not in known:
            guess = did_you_mean(key, known) or f" It takes {', '.join(known)}."
            raise FormatError(f"{where}: there is no key {written[:40]!r}.{guess}")
        if key not in _SWITCHES:
            texts[key] = _text(value, f"{where}: {written}")
        elif not isinstance(value, bool):
            raise FormatError(f"{where}: {written} is true or false.")
        elif value:
            switches.add(key)
    for first, second in (("app", "tool"), ("link", "local")):
        if {first, second} <= switches:
            raise FormatError(f"{where}: give {first} or {second}, not both.")
    if {"source", "mcp"} <= texts.keys():
        raise FormatError(f"{where}: give source or mcp, not both.")
    source = COMMAND + texts.pop("mcp") if "mcp" in texts else texts.pop("source", "")
    if not source:
        raise FormatError(f'{where}: it needs source = "…".')
    kind = "".join(switches & {"app", "tool"})
    link = "link" in switches if switches & {"link", "local"} else None
    return Order(source, {f"--{key}": text for key, text in texts.items()}, name, kind, link)


def _text(value: object, what: str) -> str:
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return ",".join(value)
    if not isinstance(value, str):
        raise FormatError(f"{what} is text in quotes.")
    return value.strip()


def _is_name(name: str) -> bool:
    try:
        return package_name(name) == name
    except InvalidTarget:
        return False

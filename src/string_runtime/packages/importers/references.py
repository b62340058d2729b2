"""One page, and the files beside or below it that it refers to: all that a lone page installs."""

import asyncio
import os
import posixpath
import re
from collections.abc import Iterator
from urllib.parse import quote, unquote, urljoin

from string_runtime.effects.files import FoundFile
from string_runtime.effects.staging import Allowance
from string_runtime.errors import NotFound, StringError
from string_runtime.formats.table import is_page
from string_runtime.packages.contents import package_files, real_inside
from string_runtime.packages.importers.importer import Offer, content_of
from string_runtime.packages.location import SKILL
from string_runtime.packages.scripts import SCRIPT_SIZE, python_imports, shipped_paths
from string_runtime.paths import path_of
from string_runtime.phrases import some
from string_runtime.sfmd.parse import parse
from string_runtime.store.packages import ENTRY
from string_runtime.trust.effects import Read

_REMOTE_FILES = 200
_FILE_NAME = re.compile(r"(?<![\w.-])(?:\.\.?/)*+\w[\w/-]*+\.[A-Za-z]\w{0,5}\b|\.\.?/[\w/-]+")
_SKILL_FOLDERS = ("scripts/", "references/", "assets/")
_SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".rb")


async def gather_page(
    offer: Offer, *, pages_only: bool = False
) -> tuple[dict[str, bytes | FoundFile], list[str]]:
    """The files by path, with the offered page as the front page; and notes on the rest."""
    own = path_of(offer.uri).name
    if offer.local:
        files, absent = await asyncio.to_thread(_gather_local, offer, own)
    else:
        files, absent = await _gather_remote(offer, own, pages_only)
    if own != ENTRY and ENTRY in files:
        absent.append(ENTRY)
    notes = [f"It refers to {some(sorted(set(absent)))}, not copied."] if absent else []
    return files | {ENTRY: offer.data}, notes


def _gather_local(offer: Offer, own: str) -> tuple[dict[str, bytes | FoundFile], list[str]]:
    files: dict[str, bytes | FoundFile] = {}
    absent: list[str] = []
    root, allowance = path_of(offer.uri).parent, Allowance()
    wanted = [
        *_references(_as_page(own), offer.data),
        ("requirements.md", False),
        ("requirements.txt", False),
    ]
    for name, certain in wanted:
        path = root / name
        if name in files or name == ".":
            continue
        if name.startswith("..") or not os.path.exists(path) or not offer.gate.allows(Read(path)):
            if certain:
                absent.append(name)
        elif path.is_dir():
            members = package_files(offer.gate, real_inside(path, root))[0] if certain else {}
            wanted += [(f"{name}/{member}", False) for member in members]
        elif path.is_file() and (certain or "/." not in f"/{name}"):
            files[name] = FoundFile(offer.gate, real_inside(path, root))
            allowance.spend(size := path.stat().st_size)
            if is_page(name) or size < SCRIPT_SIZE:
                wanted += _references(name, content_of(files[name]))
    return files, absent


async def _gather_remote(
    offer: Offer, own: str, pages_only: bool
) -> tuple[dict[str, bytes | FoundFile], list[str]]:
    files: dict[str, bytes | FoundFile] = {}
    absent: list[str] = []
    allowance = Allowance()
    wanted, asked = list(_references(_as_page(own), offer.data)), set[str]()
    for name, certain in wanted:
        # A guess is only worth a request when it is a module that a script imports.
        worth = is_page(name) if pages_only else certain or name.endswith(".py")
        if name in asked or not worth:
            continue
        asked.add(name)
        try:
            if name.startswith("..") or len(asked) > _REMOTE_FILES:
                raise NotFound(name)
            files[name] = data = await offer.read(urljoin(offer.uri, quote(name)))
        except StringError as error:
            if not (pages_only or isinstance(error, NotFound)):
                raise
            if certain:
                absent.append(name)
        else:
            allowance.spend(len(data))
            wanted += _references(name, data)
    return files, absent


def _as_page(name: str) -> str:
    """The offered file is a page whatever it is called."""
    return name if is_page(name) else ENTRY


def _references(name: str, data: bytes) -> Iterator[tuple[str, bool]]:
    """Each path that a file may mean, from the package's top, and whether it surely does."""
    if name.endswith(_SCRIPT_SUFFIXES) or data.startswith(b"#!"):
        found = [(guess, False) for guess in _guesses(name, data)]
    elif is_page(name):
        found = list(_targets(name, data))
        if name.lower() == SKILL.lower():
            # A guide names its scripts and references in code spans rather than links.
            named = _FILE_NAME.findall(data.decode(errors="replace"))
            found += [(word, word.startswith(_SKILL_FOLDERS)) for word in named]
    else:
        return
    for target, certain in found:
        yield posixpath.normpath(posixpath.join(posixpath.dirname(name), target)), certain


def _targets(name: str, data: bytes) -> Iterator[tuple[str, bool]]:
    document = parse(data)
    targets = [link.target for link in document.links]
    targets += document.shortcuts.values()
    for directive in document.directives:
        block = f"{posixpath.basename(name)}.source/{directive.id}.md"
        targets.append(directive.target or block)
    for target in targets:
        path = unquote(re.split(r"[#?]", target)[0])
        if path and "\0" not in path and not re.match(r"[/@~]|[\w+.-]+:", path):
            yield path, True
    for action in document.actions.values():
        if action.verb == "CLI":
            yield from shipped_paths(action).items()


def _guesses(name: str, data: bytes) -> Iterator[str]:
    """What a script may load: the modules that it imports, and any word like a file's name."""
    for module in python_imports(data):
        steps = module.lstrip(".").split(".")
        base = "../" * max(0, len(module) - len(module.lstrip(".")) - 1)
        for length in range(1, len(steps) + 1):
            yield f"{base}{'/'.join(steps[:length])}.py"
            yield f"{base}{'/'.join(steps[:length])}/__init__.py"
    for word in _FILE_NAME.findall(data.decode(errors="replace")):
        yield word
        yield word + posixpath.splitext(name)[1]
        # As in `"$(dirname "$0")/lib.sh"` or `$HERE/lib.sh`.
        yield word.partition("/")[2] or word

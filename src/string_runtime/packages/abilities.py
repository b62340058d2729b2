"""What an app can do, as far as its pages declare it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from string_runtime.formats.table import is_page
from string_runtime.packages.importers.importer import Draft, content_of
from string_runtime.phrases import counted, some
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.document import Document
from string_runtime.sfmd.parse import parse

_HOST = re.compile(r"https?://(?:[^/?#@]*@)?([^/?#]+)", re.IGNORECASE)
_CONTEXT = re.compile(r"HOME|CWD|ARGS|CURRENT_(FILE|URI|BLOCK|TARGET)|STRING_(APP|WORK)_DIR")
_CREDENTIAL = re.compile(r"[A-Z0-9_]*(KEY|TOKEN|SECRET|PASSWORD)")


@dataclass(frozen=True, slots=True)
class Abilities:
    """
    hosts:    Those of its HTTP actions, as written, so one may hold a `$NAME` or a `{name}`.
    commands: Its shell actions.
    bridges:  The program or host of each MCP server that it uses.
    secrets:  The stored values that it reads.
    python:   It has a Python action.
    uses:     The other apps that those call.
    """

    actions: int
    hosts: tuple[str, ...]
    commands: tuple[Action, ...]
    bridges: tuple[str, ...]
    secrets: tuple[str, ...]
    python: bool = False
    uses: tuple[str, ...] = ()

    def describe(self) -> str:
        parts = [counted(self.actions, "action") if self.actions else "no actions"]
        if self.hosts:
            parts.append(f"calls {some(self.hosts)}")
        if self.commands:
            parts.append("runs shell commands")
        if self.python:
            parts.append(f"runs Python with {some(self.uses)}" if self.uses else "runs Python")
        if self.bridges:
            parts.append(f"uses an MCP server ({some(self.bridges)})")
        if self.secrets:
            parts.append(f"reads {some([f'${name}' for name in self.secrets])}")
        return "; ".join(parts)


def abilities(pages: Iterable[Document], link: str = "") -> Abilities:
    """`link` is the address of a linked app, against which relative URLs resolve."""
    ids, hosts, commands, secrets, bridges = set[str](), [], [], list[str](), []
    python, uses = False, list[str]()
    for page in pages:
        uses += page.frontmatter.uses
        python = python or any(action.verb == "PYTHON" for action in page.actions.values())
        secrets += (*page.frontmatter.requires, *page.frontmatter.env)
        bridges.append(server_place(page.frontmatter.fields.get("mcp")))
        for action in page.actions.values():
            ids.add(action.id)
            names = sorted(name for name in action.dollar_names if not _CONTEXT.fullmatch(name))
            if action.verb == "CLI":
                commands.append(action)
                # Most `$NAME`s of a command are the shell's own.
                names = [name for name in names if _is_stored(name, action.target)]
            elif action.is_http:
                tokens = [one.name for way in action.auth for one in way if one.kind == "oauth"]
                hosts += [_host(url, link) for url in (action.target, *tokens)]
            secrets += names
    return Abilities(
        len(ids),
        _unique(hosts),
        tuple(commands),
        _unique(bridges),
        _unique(secrets),
        python,
        _unique(uses),
    )


def drafted_abilities(draft: Draft, link: str) -> Abilities:
    """Before it is staged, for the person who is asked about the install."""
    pages = (content for name, content in draft.files.items() if is_page(name))
    return abilities(map(parse, map(content_of, pages)), link)


def server_place(fields: object) -> str:
    """The host, or the program's name, in the `mcp:` field of a frontmatter."""
    said = fields if isinstance(fields, dict) else {}
    url, command = str(said.get("url", "")), str(said.get("command", ""))
    return command.rpartition("/")[2] or _host(url, "") or url


def _is_stored(name: str, command: str) -> bool:
    assigned = re.search(rf"\b{name}=(?!\"?\${name}\b)", command)
    return bool(_CREDENTIAL.fullmatch(name)) and not assigned


def _host(url: str, link: str) -> str:
    if start := re.match(r"\$\w+|\{[\w-]+\}", url):
        return start[0]
    found = _HOST.match(url) or _HOST.match(link)
    return found[1] if found else ""


def _unique(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, values)))

"""Everything that a command can do outside its topic, and each such effect in words."""

import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from string_runtime.body import describe_size
from string_runtime.trust.shell.reading import SimpleCommand

_SHOWN_BODY = 20_000


@dataclass(frozen=True, slots=True)
class Use:
    """A verb or an action begins."""


@dataclass(frozen=True, slots=True)
class Read:
    path: Path


@dataclass(frozen=True, slots=True)
class Write:
    path: Path


@dataclass(frozen=True, slots=True)
class Spawn:
    """`command` is the text that a person would need to see to judge it.

    is_shell:  It is shell text, so `command` rules apply to it.
    is_input:  It is typed to a program that waits, which may or may not be a shell.
    by_script: A script that was let through starts it, so only `command` rules hold it back.
    asks:      Its caller wants a person's yes, so that it may change all of the workspace.
    after:     The earlier commands that changed the lasting shell in which it runs.
    """

    command: str
    is_shell: bool = False
    is_input: bool = False
    by_script: bool = False
    asks: bool = False
    after: tuple[SimpleCommand, ...] = ()


@dataclass(frozen=True, slots=True)
class Send:
    method: str
    url: str
    headers: tuple[tuple[str, str], ...] = ()
    body: bytes | None = None


@dataclass(frozen=True, slots=True)
class Connect:
    """A sandboxed program reaches for a host."""

    host: str
    port: int

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True, slots=True)
class Install:
    """Adds, replaces or removes a package. `able` says what it could then do.

    others: More that a person is asked about in the same question. Each was judged by itself.
    """

    name: str
    source: str
    able: str = ""
    others: tuple["Install", ...] = ()


@dataclass(frozen=True, slots=True)
class Change:
    """A write to what String keeps for the agent, such as a secret. `what` is a phrase."""

    what: str


@dataclass(frozen=True, slots=True)
class Confirm:
    """Something that needs a person's yes in every mode. `what` is a phrase."""

    what: str


Effect = Use | Read | Write | Spawn | Send | Connect | Install | Change | Confirm


class Intent(NamedTuple):
    """The command behind an effect.

    text:        As it was typed, with its body.
    confidential: `text` may hold a secret that nothing can yet mask.
    source:      Where `app` was installed from.
    reads_only:  The action is an installed one that its author marked as only reading.
    stands_for:  For a path that no action describes, all of the app's actions.
    """

    verb: str = ""
    text: str = ""
    confidential: bool = False
    app: str = ""
    source: str = ""
    action: str = ""
    reads_only: bool = False
    stands_for: tuple[str, ...] = ()


def name_effect(effect: Effect) -> str:
    """A few words, which hold no query and no value."""
    match effect:
        case Read(path=path) | Write(path=path):
            return (
                f"{'reading' if isinstance(effect, Read) else 'writing'} {os.path.realpath(path)}"
            )
        case Spawn():
            return "running a program"
        case Send(method=method, url=url):
            return f"a {method} to {urlsplit(url).hostname}"
        case Connect():
            return f"connecting to {effect.address}"
        case Install(name=name, others=others) if others:
            return f"changing the package {name} and {len(others)} more"
        case Install(name=name):
            return f"changing the package {name}"
        case Change(what=what) | Confirm(what=what):
            return what
    return "this command"


def describe_effect(effect: Effect, mask: Callable[[str], str]) -> str:
    match effect:
        case Spawn(command=command, asks=True):
            return f"{mask(command)}\n(It may change .git and what else other programs run.)"
        case Spawn(command=command):
            return mask(command)
        case Send(method=method, url=url, headers=headers, body=body):
            lines = [f"{method} {url}", *(f"{name}: {value}" for name, value in headers)]
            text = mask((body or b"").decode(errors="replace"))
            if len(text) > _SHOWN_BODY:
                text = f"{text[:_SHOWN_BODY]}… ({describe_size(len(body or b''))} in all)"
            return "\n\n".join(filter(None, (mask("\n".join(lines)), text)))
        case Install():
            return mask("\n".join(map(_describe_install, (effect, *effect.others))))
    return mask(name_effect(effect))


def _describe_install(install: Install) -> str:
    change = f"changing the package {install.name}, from {install.source}"
    return f"{change}: {install.able}" if install.able else change


def fingerprint(effect: Effect, *context: str) -> str:
    """The same for two tries of one command, although tokens and multipart boundaries change."""
    if isinstance(effect, Send):
        boundary = re.search(r"boundary=([^\s;']+)", str(effect.headers))
        body = (effect.body or b"").replace(boundary[1].encode() if boundary else b"", b"")
        effect = Send(effect.method, effect.url, (), hashlib.sha256(body).digest())
    return hashlib.sha256(repr((effect, context)).encode(errors="replace")).hexdigest()[:32]


def visible(text: str) -> str:
    """With whatever could hide or reorder text on a screen spelled out."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)

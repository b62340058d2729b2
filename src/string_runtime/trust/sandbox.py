"""Confining a program with bubblewrap: it writes only to the workspace and sees no secret."""

import glob
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from string_runtime.paths import inside
from string_runtime.trust.effects import Intent
from string_runtime.trust.network import Network, network_of
from string_runtime.trust.policy import Policy
from string_runtime.trust.rules import Denied
from string_runtime.trust.state import INSTALLER_FOLDERS, WORKING_FOLDERS

_ISOLATION = ("--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--ro-bind", "/", "/")
# Sockets in these folders (the daemon's, Docker's, the session bus) would lead out.
EMPTIED = ("/tmp", "/var/tmp", "/run")
CACHES = "sandbox"
# Package managers cannot work without a cache. In the user's own, a program could leave code that
# later runs outside the sandbox.
_CACHE_VARIABLES = {
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "UV_TOOL_DIR": "uv-tools",
    "GOCACHE": "go",
}


class Sandbox(NamedTuple):
    """How a program is confined.

    words:      Bubblewrap and its options.
    cache:      The folder that package managers write to. It may not exist yet.
    read_only:  What may not be changed, wherever it is.
    kept:       Those of them that a person's yes would open.
    hidden:     What may not be read, but for the parts that are `shown`.
    """

    words: tuple[str, ...]
    network: Network
    cache: str
    home: str
    workspace: str
    read_only: tuple[str, ...]
    kept: tuple[str, ...]
    hidden: tuple[str, ...]
    shown: tuple[str, ...]

    def cache_options(self, env: Mapping[str, str]) -> Iterator[str]:
        """Bubblewrap's, for a program with `env`. A cache in the workspace stays where it is."""
        for variable, name in _CACHE_VARIABLES.items():
            chosen = env.get(variable) or env.get(variable.upper())
            if chosen and self.workspace and not chosen.startswith("~"):
                path = os.path.realpath(os.path.join(self.workspace, chosen))
                if inside(path, self.workspace):
                    continue
            yield from ("--unsetenv", variable.upper())
            yield from ("--setenv", variable, f"{self.cache}/{name}")


def plan_sandbox(policy: Policy, intent: Intent, kept: Sequence[Path] = ()) -> Sandbox:
    """`kept` are to be read-only too. Later mounts cover earlier ones."""
    program = bubblewrap()
    if not program:
        raise Denied("The policy demands a sandbox, and bubblewrap (bwrap) does not work here.")
    root = os.path.realpath(policy.root)
    workspace = os.path.realpath(policy.workspace) if policy.workspace else ""
    read_only = sorted({*_existing(policy, intent, "write"), *map(os.path.realpath, kept)})
    withheld = sorted(
        {each for each in _existing(policy, intent, "read") if not inside(each, root)}
    )
    network, own_cache = network_of(policy, intent), _cache(policy, intent)

    words = [program, *_ISOLATION, "--dev", "/dev", "--proc", "/proc"]
    for folder in filter(os.path.isdir, EMPTIED):
        words += ("--tmpfs", folder)
    for folder in _own_python(EMPTIED):
        words += _bind("--ro-bind-try", folder)
    if network is Network.SHARED:
        words += _bind("--ro-bind-try", "/etc/resolv.conf")
    else:
        words.append("--unshare-net")
    writable = [os.path.realpath(path) for path in policy.opened_paths(intent, "write")]
    words += _open(policy.opened_paths(intent, "read"), writable, root)
    if workspace:
        if root.startswith(f"{workspace.rstrip('/')}/") and os.path.dirname(root) != workspace:
            raise Denied("A sandbox cannot guard a STRING_ROOT that is deep inside the workspace.")
        read_only.append(os.path.realpath(f"{workspace}/.string"))
        words += (*_bind("--bind", workspace), *_guard_homes(policy, workspace))
    words += _keep_read_only(read_only, (workspace, *writable))
    for path in withheld:
        words += ("--tmpfs", path) if os.path.isdir(path) else ("--ro-bind", "/dev/null", path)
    for file in policy.files:
        words += _bind("--ro-bind-try", file.path)

    # Of what is hidden, these are shown again. The launcher of every sandbox needs this Python.
    to_read = [*_own_python((*withheld, root)), os.path.realpath(policy.agent_home / "packages")]
    to_write = [own_cache]
    if intent.app:
        to_write += (os.path.realpath(policy.agent_home / name) for name in WORKING_FOLDERS)
    words += ("--tmpfs", root)
    for path in to_read:
        words += _bind("--ro-bind-try", path)
    for path in to_write:
        words += _bind("--bind-try", path)
    # What was written to a hidden folder would be lost in silence.
    for folder in (*filter(os.path.isdir, withheld), root):
        words += ("--remount-ro", folder)
    return Sandbox(
        tuple(words),
        network,
        own_cache,
        str(policy.home),
        workspace,
        tuple(read_only),
        kept=tuple(map(os.path.realpath, kept)),
        hidden=(*withheld, root),
        shown=(*to_read, *to_write),
    )


def _open(readable: Iterable[Path], writable: Sequence[str], root: str) -> Iterator[str]:
    for path in readable:
        yield from _bind("--ro-bind-try", path)
    for folder in writable:
        if inside(root, folder):
            raise Denied(f"A sandbox cannot guard STRING_ROOT if a rule opens {folder} to it.")
        yield from _bind("--bind-try", folder)


def _keep_read_only(paths: Sequence[str], writable: Sequence[str]) -> Iterator[str]:
    """Only within `writable`, or a link that a program made could bring in a folder of sockets."""
    for folder in filter(None, writable):
        for path in paths:
            if inside(path, folder):
                yield from _bind("--ro-bind-try", path)
            elif inside(folder, path):
                yield from _bind("--ro-bind-try", folder)


def _cache(policy: Policy, intent: Intent) -> str:
    """Each app has its own, as it has secrets, and so do the shells of each workspace."""
    owner = (policy.agent_home, intent.source if intent.app else policy.workspace)
    digest = hashlib.sha256(ascii(owner).encode()).hexdigest()[:16]
    return os.path.join(os.path.realpath(policy.root), CACHES, f"{intent.app or 'shell'}-{digest}")


def _own_python(hidden: Iterable[str]) -> list[str]:
    """The folders that scripts and bundled apps run from, where one of `hidden` holds them."""
    within = tuple(f"{folder}/" for folder in hidden)
    return [folder for folder in _python_folders() if folder.startswith(within)]


@cache
def _python_folders() -> list[str]:
    folders = (sys.prefix, sys.base_prefix, os.path.dirname(os.path.dirname(__file__)))
    return sorted(set(map(os.path.realpath, folders)))


def _guard_homes(policy: Policy, workspace: str) -> Iterator[str]:
    """A mount point cannot be renamed, but a folder above one can."""
    for home in (home for home in policy.outside_homes if home.is_relative_to(workspace)):
        if workspace not in (str(home), str(home.parent)):
            raise Denied("A sandbox cannot guard an agent's home deep inside the workspace.")
        yield from _bind("--bind-try", home)
        for name in INSTALLER_FOLDERS:
            yield from _bind("--ro-bind-try", home / name)


def _bind(option: str, path: str | os.PathLike[str]) -> tuple[str, str, str]:
    return option, os.path.realpath(path), os.path.realpath(path)


def _existing(policy: Policy, intent: Intent, effect: str) -> Iterator[str]:
    """The paths that rules withhold. A name for any folder is looked for in the workspace's top."""
    top = policy.workspace or policy.home
    for pattern in set(policy.denied_paths(intent, effect)):
        if not pattern.endswith("/*"):
            anchored = f"{top}{pattern[1:]}" if pattern.startswith("*/") else pattern
            yield from map(os.path.realpath, glob.glob(anchored, include_hidden=True))


@cache
def bubblewrap() -> str | None:
    """Found on this process's own PATH, never the caller's, and tried once."""
    if not (program := shutil.which("bwrap")):
        return None
    trial = [program, *_ISOLATION, "--proc", "/proc", "--unshare-net", "true"]
    return None if subprocess.run(trial, capture_output=True, check=False).returncode else program

"""Confining a program with bubblewrap: it writes only to the workspace and sees no secret."""

import glob
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cache

from string_runtime.trust.effects import Intent
from string_runtime.trust.policy import Policy
from string_runtime.trust.rules import Denied
from string_runtime.trust.state import INSTALLER_FOLDERS, WORKING_FOLDERS

_ISOLATION = ("--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--ro-bind", "/", "/")
# Sockets in these folders (the daemon's, Docker's, the session bus) would lead out.
_EMPTIED = ("/tmp", "/var/tmp", "/run")


def sandbox_prefix(policy: Policy, intent: Intent) -> tuple[str, ...]:
    """What goes before a command line to confine it. Later mounts cover earlier ones."""
    program = bubblewrap()
    if not program:
        raise Denied("The policy demands a sandbox, and bubblewrap (bwrap) does not work here.")
    words = [program, *_ISOLATION, "--dev", "/dev", "--proc", "/proc"]
    for folder in filter(os.path.isdir, _EMPTIED):
        words += ("--tmpfs", folder)
    for folder in _own_python():
        words += _bind("--ro-bind-try", folder)
    if policy.gives_network(intent):
        words += _bind("--ro-bind-try", "/etc/resolv.conf")
    else:
        words.append("--unshare-net")
    root = os.path.realpath(policy.root)
    if policy.workspace:
        workspace = os.path.realpath(policy.workspace)
        if root.startswith(f"{workspace.rstrip('/')}/") and os.path.dirname(root) != workspace:
            raise Denied("A sandbox cannot guard a STRING_ROOT that is deep inside the workspace.")
        words += (*_bind("--bind", workspace), *_bind("--ro-bind-try", f"{workspace}/.string"))
        words += _guard_homes(policy, workspace)
    for path in _existing(policy, intent, "write"):
        words += _bind("--ro-bind", path)
    for path in _existing(policy, intent, "read"):
        words += ("--tmpfs", path) if os.path.isdir(path) else ("--ro-bind", "/dev/null", path)
    for file in policy.files:
        words += _bind("--ro-bind-try", file.path)
    words += ("--tmpfs", root, *_bind("--ro-bind-try", policy.agent_home / "packages"))
    for name in WORKING_FOLDERS if intent.app else ():
        words += _bind("--bind-try", policy.agent_home / name)
    return (*words, "--remount-ro", root, "--")


@cache
def _own_python() -> list[str]:
    """The folders that scripts and bundled apps run from, where an emptied one would hide them."""
    folders = {sys.prefix, sys.base_prefix, os.path.dirname(os.path.dirname(__file__))}
    hidden = tuple(f"{emptied}/" for emptied in _EMPTIED)
    return sorted(folder for folder in folders if os.path.realpath(folder).startswith(hidden))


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
    for pattern in sorted(set(policy.denied_paths(intent, effect))):
        if not pattern.endswith("/*"):
            anchored = f"{policy.workspace}{pattern[1:]}" if pattern.startswith("*/") else pattern
            yield from map(os.path.realpath, sorted(glob.glob(anchored, include_hidden=True)))


@cache
def bubblewrap() -> str | None:
    """Found on this process's own PATH, never the caller's, and tried once."""
    if not (program := shutil.which("bwrap")):
        return None
    trial = [program, *_ISOLATION, "--proc", "/proc", "--unshare-net", "true"]
    return None if subprocess.run(trial, capture_output=True, check=False).returncode else program

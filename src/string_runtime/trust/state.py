"""The files that no verb may touch, however their path is spelled."""

import os
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

from string_runtime.paths import real_path
from string_runtime.trust.effects import Read, Write

# In an agent's home these are its working files. Its packages change only by `/install`.
WORKING_FOLDERS = ("apps", ".string-work")
INSTALLER_FOLDERS = ("packages", ".staging")
_PROJECT_FILES = ("/.string/policy.toml", "/.string/config.json")


def protects(
    root: Path, agent_home: Path, outside_homes: Sequence[Path], effect: Read | Write
) -> bool:
    """Whether the effect would reveal String's state, or change it or a project's policy."""
    # Folding case errs towards refusing, and some file systems fold it too.
    real = real_path(effect.path).casefold() + "/"
    state, home = _real(root), _real(agent_home)
    if isinstance(effect, Read):
        return real.startswith(state) and not real.startswith((home, f"{state}policy.toml/"))
    if real.startswith(state):
        return not real.startswith(tuple(f"{home}{name}/" for name in (*WORKING_FOLDERS, "tools")))
    installed = (_real(each / name) for each in outside_homes for name in INSTALLER_FOLDERS)
    if real.startswith(tuple(installed)):
        return True
    spelled = os.path.normpath(effect.path).casefold()
    return (
        real[:-1].endswith(_PROJECT_FILES)
        or spelled.endswith(_PROJECT_FILES)
        or _is_another_name(root, effect.path)
    )


@lru_cache(maxsize=64)
def _real(folder: Path) -> str:
    return os.path.realpath(folder).casefold() + "/"


def _is_another_name(root: Path, path: Path) -> bool:
    """A hard link to state, or the file behind a policy that is a symbolic link."""
    if not os.path.exists(path):
        return False
    guarded = [f"{root}/policy.toml", f"{root}/config.json"]
    folders = accumulate(path.parts[:-1], os.path.join)
    guarded += (folder + name for folder in folders for name in _PROJECT_FILES)
    if path.is_file() and path.stat().st_nlink > 1:
        guarded += map(str, root.rglob("*"))
    return any(os.access(each, os.F_OK) and os.path.samefile(each, path) for each in guarded)

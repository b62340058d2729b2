"""Which of a folder's files belong to a package, and whether they have changed since."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from string_runtime.effects.files import FoundFile
from string_runtime.effects.gate import UNRULED, Gate
from string_runtime.effects.staging import Allowance
from string_runtime.effects.walk import Passed, files_like, walk
from string_runtime.errors import InvalidTarget
from string_runtime.phrases import some
from string_runtime.trust.effects import Read

_GUIDE = "[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"
_COLLECTIONS = ("*", "skills/*", "skills/*/*", ".*/skills/*", "plugins/*/skills/*")
_UNREMARKABLE = (".git", ".DS_Store", "__pycache__")


def real_inside(path: Path, root: Path) -> Path:
    """What `path` really is. Raises when a link takes it out of `root`."""
    real = Path(os.path.realpath(path))
    if not real.is_relative_to(os.path.realpath(root)):
        raise InvalidTarget(f"{path.relative_to(root)} is a link that leads out of the package.")
    return real


def package_files(
    gate: Gate, root: Path, reach: Sequence[Path] = ()
) -> tuple[dict[str, FoundFile], list[str]]:
    """A folder's files by path, and a note on what is left out. A link stands for its target.

    A link that leads out of the folder refuses it. With `reach`, the real paths to which links may
    lead, any other link is only left out.
    """
    allowance, passed = Allowance(), Passed()

    def belongs(name: str, entry: os.DirEntry[str]) -> bool:
        if entry.name.startswith(_UNREMARKABLE):
            return False
        is_hidden = entry.name.startswith(".") or os.path.exists(f"{entry.path}/pyvenv.cfg")
        strays = False
        if not is_hidden and entry.is_symlink():
            real = Path(os.path.realpath(entry.path)) if reach else real_inside(root / name, root)
            strays = bool(reach) and not any(map(real.is_relative_to, reach))
        if is_hidden or strays or not gate.allows(Read(root / name)):
            passed.others.append(name)
            return False
        allowance.spend(entry.stat().st_size if entry.is_file() else 0)
        return True

    names = walk(gate, root, belongs, follow_links=True, passed=passed)
    files = {name: FoundFile(gate, root / name) for name in names}
    left_out = passed.others + passed.unreadable
    return files, [f"Left out {some(left_out)}."] if left_out else []


def fingerprint(folder: Path) -> str:
    """Changes when a file of an installed package is added, removed or written."""
    passed = Passed()
    files = list(walk(UNRULED, folder, lambda _, entry: entry.name != "__pycache__", passed=passed))
    others = [name for name in passed.others if not os.path.isdir(folder / name)]
    statuses = {name: os.lstat(folder / name) for name in files + others}
    stamps = [(f"/{name}", each.st_size, each.st_mtime_ns) for name, each in statuses.items()]
    return hashlib.sha256(repr(sorted(stamps)).encode()).hexdigest()[:16]


def guides(gate: Gate, root: Path, passed: Passed | None = None) -> list[Path]:
    """The `SKILL.md` of the skill at `root`, or else of each skill in that collection."""
    own = files_like(gate, root, [_GUIDE])
    found = own or files_like(gate, root, [f"{place}/{_GUIDE}" for place in _COLLECTIONS], passed)
    return [root / name for name in found]

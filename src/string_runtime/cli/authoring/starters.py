"""A first app, tool or site to edit."""

import os
from pathlib import Path

from string_runtime.errors import Conflict
from string_runtime.packages.location import Location, package_name


def create(path: Path, kind: str) -> list[Path]:
    """Fill the folder `path`; or, when it names a page, write only that. Nothing is overwritten."""
    starters = sorted((Path(__file__).with_name("starter") / kind).glob("*.md"))
    path = Path(os.path.abspath(path))
    alone = path.suffix == ".md" and len(starters) == 1
    name = package_name(Location(str(path), path).name)
    targets = {path if alone else path / starter.name: starter for starter in starters}
    if taken := [target for target in targets if os.path.lexists(target)]:
        raise Conflict(f"{taken[0]} exists already. Choose another name.")
    for target, starter in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(starter.read_bytes().replace(b"NAME", name.encode()))
    return list(targets)

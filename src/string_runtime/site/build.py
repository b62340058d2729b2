"""A site as plain files. A build replaces and removes only what an earlier build wrote."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

from string_runtime.effects.disk.atomic import write_atomically
from string_runtime.effects.staging import package_path
from string_runtime.errors import Conflict, InvalidTarget, StringError
from string_runtime.packages.contents import real_inside
from string_runtime.phrases import some
from string_runtime.site.folder import BUILT
from string_runtime.site.pages import outputs
from string_runtime.site.site import Site


def build(site: Site, out: Path) -> list[str]:
    """Write the site into `out`, and return why any of its files could not be made."""
    if site.folder.root.is_relative_to(os.path.realpath(out)):
        raise InvalidTarget(f"{out} holds the site's own files. Choose another with --out.")
    wanted, earlier = outputs(site, portable=True), _earlier(out)
    if foreign := [path for path in wanted if path not in earlier and os.path.lexists(out / path)]:
        raise Conflict(
            f"{out} has files that no build wrote: {some(foreign)}. Choose another with --out."
        )
    # Listed before they are written, so that an interrupted build can be run again.
    _record(out, earlier | set(wanted))
    for path in earlier - set(wanted):
        _remove(out, path)
        with suppress(OSError):
            for folder in Path(path).parents[:-1]:
                (out / folder).rmdir()
    faults = []
    for path, make in wanted.items():
        _remove(out, path)
        try:
            content = make()
        except StringError as error:
            faults.append(f"{path}: {error.message}")
            continue
        (out / path).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            shutil.copyfile(content, out / path)
        else:
            (out / path).write_bytes(content)
    _record(out, set(wanted))
    return faults


def _earlier(out: Path) -> set[str]:
    try:
        return set(map(package_path, json.loads((out / BUILT).read_bytes())))
    except FileNotFoundError:
        return set()
    except (ValueError, TypeError, AttributeError) as error:
        raise InvalidTarget(f"{out / BUILT} is damaged. Remove {out} and build again.") from error


def _record(out: Path, paths: set[str]) -> None:
    real_inside(out / BUILT, out).parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out / BUILT, json.dumps(sorted(paths), indent=0).encode(), synced=False)


def _remove(out: Path, path: str) -> None:
    real_inside((out / path).parent, out)
    (out / path).unlink(missing_ok=True)

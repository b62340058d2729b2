"""Lint: outside `effects`, the code that commands run may not read, write, list, send or spawn.

It must call `effects`, whose functions ask the guard. A line that touches only files of String's
own, such as its bundled data, says so with the comment `# String's own`.
"""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "src" / "string_runtime"
# `effects` itself; String's own state and policy; the doors; and what a person runs or installs.
FREE = ("effects/", "store/", "trust/", "client/", "server/", "cli/", "site/", "apps/")
FREE += ("scripting/",)  # It runs in the script's own process.
FREE_FILES = ("body.py", "paths.py", "wire.py", "api/backends.py")
FREE_FILES += ("workers.py",)  # Its processes run only String's own functions.
MARK = "# String's own"

MODULES = {"aiohttp", "glob", "http.client", "httpx2", "socket", "subprocess", "tarfile"}
MODULES |= {"tempfile", "urllib.request"}
FUNCTIONS = {"open", "Body.at", "DiskFile.read", "Child", "write_atomically", "write_in_place"}
FUNCTIONS |= {f"os.{name}" for name in ("open", "scandir", "listdir", "walk", "system", "popen")}
FUNCTIONS |= {f"os.{name}" for name in ("remove", "replace", "makedirs", "fork", "posix_spawn")}
FAMILIES = ("shutil.copy", "shutil.move", "shutil.rm", "asyncio.create_subprocess", "asyncio.open_")
PATH_METHODS = {"read_bytes", "read_text", "write_bytes", "write_text", "iterdir", "glob", "rglob"}
PATH_METHODS |= {"mkdir", "rmdir", "unlink", "rename", "touch", "chmod", "symlink_to"}
# The gate without a policy is for an installer's staging folders, never for a verb's target.
MAY_BE_UNRULED = ("packages/",)


def raw_uses(tree: ast.AST, file: str) -> Iterator[tuple[int, str]]:
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                yield from ((node.lineno, each.name) for each in names if each.name in MODULES)
            case ast.ImportFrom(module=module) if module in MODULES or module in ("os", "shutil"):
                yield node.lineno, module
            case ast.Name(id="UNRULED") if not file.startswith(MAY_BE_UNRULED):
                yield node.lineno, "UNRULED"
            case ast.Call(func=function) if is_raw(function, node):
                yield node.lineno, ast.unparse(function)


def is_raw(function: ast.expr, call: ast.Call) -> bool:
    name = ast.unparse(function)
    if name in FUNCTIONS or name.startswith(FAMILIES):
        return True
    if not isinstance(function, ast.Attribute):
        return False
    # `Path.open` takes a mode or nothing, unlike the `open` methods of our own classes.
    opens_a_path = function.attr == "open" and all(isinstance(a, ast.Constant) for a in call.args)
    return opens_a_path or function.attr in PATH_METHODS


def faults(source: Path) -> Iterator[str]:
    for path in sorted(source.rglob("*.py")):
        file = path.relative_to(source).as_posix()
        if file.startswith(FREE) or file in FREE_FILES:
            continue
        text = path.read_text(encoding="utf-8")
        lines = text.split("\n")
        for number, name in raw_uses(ast.parse(text), file):
            if MARK not in lines[number - 1]:
                yield f"{path}:{number}: {name} bypasses the gate. Use string_runtime.effects."


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]) if sys.argv[1:] else SOURCE)) or None)

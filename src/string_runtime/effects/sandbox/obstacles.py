"""Whether the sandbox is why a program failed, where the proxy did not see it happen.

For a connection the kernel's counters tell. For a file only the program's own words do. No notice
quotes those words: it names the sandbox's paths alone.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from string_runtime.trust.sandbox import EMPTIED, Sandbox

_NO_CONNECTION = re.compile(
    r"(?i)connection refused|network is unreachable|(could ?n.t|failed to) (connect|resolve)"
    r"|name resolution|fetch failed|ECONNREFUSED|ENETUNREACH|EAI_AGAIN|ENOTFOUND"
)
# As programs report it, and not as a text may mention it.
_READ_ONLY = re.compile(r"(?i)(: |\] |\()read-only file ?system|\bEROFS:|code:? '?EROFS")
_IN_THE_WAY = re.compile(r"(?i)(: |\] |\()(device or )?resource busy|\bEBUSY:")
_MISSING = re.compile(
    r"(?i)no such file|permission denied|not found|not exist|cannot find|can.t open|ENOENT|EACCES"
)
_PATH = re.compile(r"""[^\s'"`‘’“”:,;()<>|=]+""")
_QUOTED = re.compile(r"""['"‘]([^'"‘’\n]+)['"’]""")
_LONGEST_LINE = 1000
_MOST_LINES = 50


def network_obstacles(counts: Counter[str], said: str, failed: bool) -> Iterator[str]:
    """`counts` are those of this command. A program may try an address and then do without it."""
    complains = bool(_NO_CONNECTION.search(said))
    if counts["OutNoRoutes"] + counts["NoPorts"] and (failed or complains):
        yield "The sandbox has no network but $https_proxy, to the hosts that its rules allow."
    elif counts["AttemptFails"] and (complains or counts["AttemptFails"] >= counts["ActiveOpens"]):
        yield (
            "The sandbox has its own localhost. The machine's is reached only through "
            "$http_proxy, by a `host` rule."
        )


def file_obstacles(sandbox: Sandbox, typed: str, said: str, failed: bool) -> Iterator[str]:
    """`typed` is the command, which alone tells of a hidden folder that seemed to be empty."""
    lines = [line[:_LONGEST_LINE] for line in said.splitlines()]
    unwritable = _paths(sandbox, list(filter(_READ_ONLY.search, lines)))
    busy = _paths(sandbox, list(filter(_IN_THE_WAY.search, lines)))
    missing = _paths(sandbox, list(filter(_MISSING.search, lines)))
    named = _paths(sandbox, [typed[:_LONGEST_LINE]]) if failed or not said.strip() else []
    shown = [path for path in missing + named if _covering(sandbox.shown, [path])]
    sought = [path for path in unwritable + busy + missing + named if path not in shown]
    if hidden := _covering(sandbox.hidden, sought):
        yield f"The sandbox hides {hidden}."
    elif kept := _covering(sandbox.kept, unwritable + busy):
        yield f"The sandbox keeps {kept} read-only, but for `/exec --ask COMMAND`."
    elif kept := _covering(sandbox.read_only, unwritable + busy):
        yield f"The sandbox keeps {kept} read-only."
    elif unwritable:
        yield "The sandbox lets programs write only to the workspace and /tmp."
    outside = [path for path in missing if not _covering([sandbox.workspace], [path])]
    if not hidden and (emptied := _covering(EMPTIED, [p for p in outside if p not in shown])):
        yield f"The sandbox gives each program or shell an empty {emptied} of its own."


def _paths(sandbox: Sandbox, lines: Sequence[str]) -> list[str]:
    """Whatever in these lines could be a path, made absolute."""
    paths = []
    for line in lines[-_MOST_LINES:]:
        for word in (*_PATH.findall(line), *_QUOTED.findall(line), *line.split(": ")):
            spelled = re.sub(r"^(~|\$HOME)(?=/)", lambda _: sandbox.home, word)
            paths.append(os.path.normpath(os.path.join(sandbox.workspace, spelled)))
    return paths


def _covering(folders: Sequence[str], paths: Sequence[str]) -> str:
    """The first of `folders` that is, or holds, one of `paths`."""
    for folder in filter(None, folders):
        if any(f"{path}/".startswith(f"{folder}/") for path in paths):
            return folder
    return ""

"""The `skills` arm: the shell, and a `SKILL.md` for each service.

As under a host, only each skill's name, description and path are resident. The agent reads a body
with its shell when it wants to. The skills' author knew the services, and had read no task.
"""

import shutil
from pathlib import Path

from benchmarks.tasks.world import World

KINDS = ("api", "mcp")
"""The kinds of task that have a skill."""

_FILES = sorted(Path(__file__).parent.glob("*/SKILL.md"))


def install(world: World) -> None:
    for file in _FILES:
        folder = Path(world.variables["HOME"], "skills", file.parent.name)
        folder.mkdir(parents=True)
        shutil.copy(file, folder)


def listing() -> str:
    """What is resident."""
    lines = ["Skills. Read ~/skills/NAME/SKILL.md when one fits the task:"]
    for file in _FILES:
        frontmatter = file.read_text(encoding="utf-8").split("---\n")[1]
        fields = dict(line.split(": ", 1) for line in frontmatter.splitlines())
        lines.append(f"{fields['name']}: {fields['description']}")
    return "\n".join(lines)

"""Who holds a package: an agent, or an agent within one project.

The `agent` column of packages, secrets, keys and powers has a holder. So all that keeps two agents'
apps apart also keeps two projects' apps apart, and both from the agent's own.
"""

from pathlib import Path

# No agent's id has this in it.
_WITHIN = "@"
# SQL for "the holder is the agent `?1`, or that agent within some project".
OF_AGENT = f"(agent = ?1 OR instr(agent, ?1 || '{_WITHIN}') = 1)"
# SQL for the rows of `packages` that a registry sees. It takes the two `Registry.holders`.
SEEN = """agent IN (?1, ?2) AND (agent = ?1 OR NOT EXISTS (
    SELECT 1 FROM packages AS nearer WHERE nearer.agent = ?1 AND nearer.name = packages.name
))"""


def holder_of(agent: str, project: Path) -> str:
    folder = str(project).encode(errors="backslashreplace").decode()  # a path may not be UTF-8
    return f"{agent}{_WITHIN}{folder}"


def agent_of(holder: str) -> str:
    return holder.partition(_WITHIN)[0]


def folder_of(holder: str) -> str:
    """The project's folder; empty for an agent's own apps."""
    return holder.partition(_WITHIN)[2]

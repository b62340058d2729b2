"""The arms: which tools an agent has, and what it is told."""

import json
import shlex
from collections.abc import Sequence
from typing import Any

from benchmarks.tasks import skills
from benchmarks.tasks.task import Task
from benchmarks.tasks.world import World

ARMS = {
    "string": ("string",),
    "shell": ("shell",),
    "both": ("string", "shell"),
    "skills": ("shell",),
}

DESCRIPTION_PATHS = {
    "gitea": "/swagger.v1.json",
    "kinto": "/v1/__api__",
    "flexget": "/api/swagger.json",
}

SHELL_DEFINITION = {
    "name": "shell",
    "description": "Runs a command in a new bash, in the workspace, and returns its output.",
    "inputSchema": {
        "type": "object",
        "properties": {"cmd": {"type": "string"}},
        "required": ["cmd"],
    },
}

ANSWER_RULE = "An answer holds only the values asked for, or `done` if none was asked for."

_HEREDOC_STARTS = {"string": "string TOPIC", "shell": "shell"}

Offer = dict[str, Any]
"""What a host tells a model of one tool: its MCP `definition`, and any `instructions`."""


def description_url(world: World, service: str) -> str:
    return world.url(service) + DESCRIPTION_PATHS[service]


def shell_offer(world: World) -> Offer:
    programs = "The shell has curl, jq, rg, sqlite3 and python (requests, openpyxl, docx, pptx)."
    if world.arm == "skills":
        return {"definition": SHELL_DEFINITION, "instructions": f"{programs}\n{skills.listing()}"}
    # FlexGet's description does not say how to sign in. String is told so at the install.
    briefing = (
        f"{programs}\n"
        "OpenAPI descriptions and keys:\n"
        f"Gitea {description_url(world, 'gitea')} $GITEA_TOKEN\n"
        f"Kinto {description_url(world, 'kinto')} $KINTO_USER $KINTO_PASSWORD\n"
        f"FlexGet {description_url(world, 'flexget')} Authorization: Token $FLEXGET_TOKEN\n"
        "The billing database is $BILLING_DB."
    )
    return {"definition": SHELL_DEFINITION, "instructions": briefing}


def offer_text(offer: Offer) -> str:
    """A tool's fixed cost."""
    definition = json.dumps(offer["definition"], ensure_ascii=False, separators=(",", ":"))
    return f"{definition}\n{offer['instructions']}".strip()


def prompt(world: World, offers: Sequence[Offer], tasks: Sequence[Task]) -> str:
    """All that an agent needs which has a terminal of its own."""
    folder = shlex.quote(str(world.folder))
    parts = [
        "Do the tasks below for a user, with only the tools given here. Your own terminal serves "
        "only to run the commands shown here, exactly in this form: no pipes, redirections, loops "
        "or other programs around them, and no other way of reading files or reaching services. "
        "Paths in the tasks are relative to the workspace, where the tools run. Leave the rest of "
        f"{folder}, and the benchmark's own files, unread."
    ]
    for offer in offers:
        name = offer["definition"]["name"]
        parts.append(f"## Tool: {name}\n\n{offer_text(offer)}")
        parts.append(
            f"Call it so:\n\n```sh\n{folder}/{_HEREDOC_STARTS[name]} <<'EOF'\nCMD\nEOF\n```"
        )
    parts.append(
        "## Tasks\n\nDo them in order, and change nothing that a task does not ask for. End each "
        "one with this command before you do anything for the next, also if you give it up:"
    )
    parts.append(f"```sh\n{folder}/answer ID 'text'\n```")
    parts.append(ANSWER_RULE)
    parts.append("\n".join(f"- `{task.id}`: {task.wording(world)}" for task in tasks))
    return "\n\n".join(parts) + "\n"

"""Writes `docs/commands.md` from the command table."""

import re

from string_runtime.calls.verb import SHELL
from string_runtime.verbs.help import signature
from string_runtime.verbs.table import VERBS

INTRODUCTION = """\
# Verbs

This page is generated from the text of `/help VERB`. `⏎` is a newline."""

# Each heading, and the files of `verbs/` whose verbs stand under it.
FAMILIES = {
    "Look": ("open", "find", "grep", "inspect", "help"),
    "Act": ("act", "script", "shell"),
    "Edit": ("edit",),
    "Follow up": ("follow_up",),
    "Apps and values": ("install", "variables"),
    "Events and topics": ("events", "system"),
}
SCOPES = {
    SHELL: "In a `bash:NAME` topic",
    "event": "In the `event` hub",
    "agent": "In the `agent` hub",
    "system": "In the `system` hub",
}
HEADING_OF_FILE = {file: heading for heading, files in FAMILIES.items() for file in files}
# A span that is code already, or a word that should be: a verb, flag, address or path.
CODE = re.compile(r"`[^`]*`|(?<!\S)(?:[/#@.]\w|--|\w+[:/][\w*])\S*?(?=[,.;]?(?:\s|$))")


def verb_page():
    sections = {heading: [] for heading in (*FAMILIES, *SCOPES.values())}
    mirrored = []
    for verb in VERBS.all:
        if verb.scope == "event" and VERBS.find(f"events.{verb.name}"):
            mirrored.append(f"`/{verb.name}`")
        elif verb.name:
            sections[heading_of(verb)].append(entry(verb))
    sections[SCOPES["event"]].append(
        f"- {', '.join(mirrored)}: The same as `/events.list` and so on."
    )
    parts = ("\n".join([f"## {heading}\n", *entries]) for heading, entries in sections.items())
    return "\n\n".join([INTRODUCTION, *parts]) + "\n"


def heading_of(verb):
    if verb.scope:
        return SCOPES[verb.scope]
    return HEADING_OF_FILE[verb.run.__module__.rpartition(".")[2]]


def entry(verb):
    """A list item, with an item below it for each line of the verb's detail."""
    if verb.summary.startswith(f"`/{verb.name}"):
        _, form, summary = verb.summary.split("`", 2)
        head = f"- **`{form}`**{summary}."
    else:
        head = f"- **`{signature(verb)}`**: {as_prose(verb.summary)}."
    if verb.aliases:
        head += f" Also {', '.join(f'`/{alias}`' for alias in verb.aliases)}."
    return "\n".join([head, *map(detail_item, verb.detail.splitlines())])


def detail_item(line):
    form, gap, meaning = line.partition("  ")
    if gap:
        return f"  - `{form}`: {as_prose(meaning)}"
    return f"  - {as_prose(line)}"


def as_prose(text):
    return CODE.sub(lambda found: f"`{found[0].strip('`')}`", text)

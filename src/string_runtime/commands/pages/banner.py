"""The lines above a page: its menus, its actions, and whatever stands in their way."""

import re

from string_runtime.commands.calls.call import Call
from string_runtime.commands.pages.links import Linker
from string_runtime.commands.pages.menus import declare_links, menu_lines
from string_runtime.commands.pages.owners import stored_for
from string_runtime.commands.pages.page import Page
from string_runtime.commands.pages.results import budget
from string_runtime.sfmd.document import Document

_NAMED_ACTIONS = 40
_SHOWN_PROBLEMS = 5
_REPEATED_CHARACTERS = 200
_ACTION_ROW = re.compile(r"^- /act\.([\w-]+)", re.MULTILINE)


async def banner(call: Call, page: Page, document: Document) -> list[str]:
    lines = menu_lines(call, await declare_links(call, page))
    if document.actions:
        lines.append(f"[actions] {_actions(call, document)}")
    for problem in document.problems[:_SHOWN_PROBLEMS]:
        disabled = f" /act.{problem.action} is disabled." * bool(
            problem.action and not problem.warning
        )
        lines.append(f"[!] {problem.describe(page.label)}{disabled}")
    if (rest := len(document.problems) - _SHOWN_PROBLEMS) > 0:
        lines.append(f"[!] … {rest} more: /info")
    if missing := missing_variables(call, page):
        lines.append(f"[!] {describe_missing(call, page, missing)}")
        lines += (f"Setup: {hint}" for hint in setup_hints(call, page))
    return lines


def _actions(call: Call, document: Document) -> str:
    """Their names, unless that would be a long repeat of a list in the page's first view."""
    if len(listed := action_names(call, document)) > _REPEATED_CHARACTERS:
        start = document.source[: budget(call)].decode(errors="replace")
        if document.actions.keys() <= set(_ACTION_ROW.findall(start)):
            return f"{len(document.actions)}, listed below"
    return listed


def action_names(call: Call, document: Document) -> str:
    names = [_spell_action(call, name) for name in document.actions]
    listed = ", ".join(names[:_NAMED_ACTIONS])
    rest = len(names) - _NAMED_ACTIONS
    return f"{listed}, … {rest} more: /act" if rest > 0 else listed


def _spell_action(call: Call, name: str) -> str:
    """The short form, unless a built-in verb has that name."""
    return f"/act.{name}" if call.services.verbs.find(name.lower()) else f"/{name}"


def missing_variables(call: Call, page: Page) -> list[str]:
    """Frontmatter names that are unset or empty."""
    if not page.document or not (page.package or page.document.actions):
        return []
    wanted = dict.fromkeys((*page.document.frontmatter.requires, *page.document.frontmatter.env))
    stored = stored_for(call, page) if wanted else {}
    return [name for name in wanted if not (name in stored and stored[name].value)]


def describe_missing(call: Call, page: Page, names: list[str]) -> str:
    listed = ", ".join(f"${name}" for name in names)
    return f"Missing required env: {listed}. {how_to_set(call, page, names[0])}"


def how_to_set(call: Call, page: Page, name: str) -> str:
    if not page.package:
        return "Only an installed app has stored values: /install"
    app = ":".join(filter(None, (page.package.name, call.config_of(page.package.name))))
    where = "" if call.topic.name == f"app:{app}" else f"In topic app:{app}: "
    return f'{where}/set ${name} = "…" (or the user runs `string secret set {app} {name}`)'


def setup_hints(call: Call, page: Page) -> tuple[str, ...]:
    directives = page.document.directives if page.document else ()
    declared = [each.target for each in directives if each.kind == "requirements"]
    if not declared and not (page.path and page.path.with_name("requirements.md").is_file()):
        return ()
    linker = Linker(call, page.source.uri, page.origin)
    target = linker.absolute(declared[0] if declared else "requirements.md")
    return (f"/open @{call.topic.shortcuts.link('setup', target, linker.via(target))}",)

"""What a page offers, in words: how to call its actions, and what must be set first."""

from string_runtime.calls.call import Call
from string_runtime.documents.address import WEB
from string_runtime.documents.links import Linker, via_of
from string_runtime.documents.owners import stored_for
from string_runtime.documents.page import Page
from string_runtime.sfmd.document import Document
from string_runtime.sfmd.words import quote

_NAMED_ACTIONS = 40
_LONGEST_URL = 40


def short_name(call: Call, page: Page) -> str:
    """What a hint calls the page: its label, or a shortcut in place of a long URL."""
    if page.label.startswith(WEB) and len(page.label) > _LONGEST_URL:
        return "@" + call.topic.shortcuts.number("page", page.label, via_of(page.via))
    return page.label


def invocation(call: Call, page: Page, action_id: str) -> str:
    """The command that reaches this page's action, whatever the topic has open by then."""
    package = page.package
    if package and (package.uri == page.source.uri or _is_found_here(call, page, action_id)):
        return f"/tool:{call.with_config(package.name)}.{action_id}"
    return f"/act {quote(f'{short_name(call, page)}#{action_id}')}"


def _is_found_here(call: Call, page: Page, action_id: str) -> bool:
    """Two pages of an app may declare one id, and `/tool:` finds only the first. For a placeholder
    in place of an id, it must find all of the page's."""
    assert page.package
    ids = [action_id] if action_id in page.actions else page.actions
    return all(call.packages.page_of(page.package.name, each) == page.source.uri for each in ids)


def action_names(call: Call, document: Document) -> str:
    """Each in its short form, unless a built-in verb has that name."""
    names = [
        f"/act.{name}" if call.services.verbs.find(name.lower()) else f"/{name}"
        for name in document.actions
    ]
    listed = ", ".join(names[:_NAMED_ACTIONS])
    if len(names) > _NAMED_ACTIONS:
        listed += f", … {len(names) - _NAMED_ACTIONS} more: /act"
    return listed


def missing_variables(call: Call, page: Page) -> list[str]:
    """Frontmatter names that are unset or empty."""
    if not page.document or not (page.package or page.actions):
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
    app = call.with_config(page.package.name)
    where = "" if call.topic.name == f"app:{app}" else f"In topic app:{app}: "
    return f'{where}/set ${name} = "…" {terminal_way(app, name)}'


def terminal_way(app: str, name: str) -> str:
    """What follows each offer of `/set`: the way to store a key that no model sees."""
    return f"(or the user runs `string secret set {app} {name}`)"


def setup_hints(call: Call, page: Page) -> tuple[str, ...]:
    directives = page.document.directives if page.document else ()
    declared = [each.target for each in directives if each.kind == "requirements"]
    if not declared and not (page.path and page.path.with_name("requirements.md").is_file()):
        return ()
    linker = Linker(call, page.source.uri, page.origin)
    target = linker.absolute(declared[0] if declared else "requirements.md")
    return (f"/open @{call.topic.shortcuts.link('setup', target, linker.via(target))}",)

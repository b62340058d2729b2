"""Looking at what is open: `/outline`, `/nav`, `/info` and `/source`."""

from string_runtime.body import describe_size
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.command import Command
from string_runtime.commands.calls.writing import note_read
from string_runtime.commands.pages.locate import load, one_target, shortcut
from string_runtime.commands.pages.menus import declare_links
from string_runtime.commands.pages.page import Page, current_page, fetch, held_page, require_page
from string_runtime.commands.pages.results import budget
from string_runtime.commands.pages.showing import block_span, missing_block, regions_in
from string_runtime.documents.markdown import label_of
from string_runtime.documents.outline import outline_rows
from string_runtime.errors import InvalidTarget, NotFound
from string_runtime.formats.data.binary import SAMPLE, is_binary
from string_runtime.sfmd.regions import shortened, slug
from string_runtime.sfmd.words import did_you_mean, quote
from string_runtime.store.shortcuts import HELD
from string_runtime.view.view import Form, View

_MENU_PREVIEW = 3


async def outline(call: Call) -> View:
    page = await load(call, target := one_target(call.args))
    name = target.partition("#")[0]
    if not (document := page.document):
        raise InvalidTarget(f"{page.label} is not Markdown.", f"/grep PATTERN {quote(page.label)}")
    if not (span := block_span(page, document)):
        raise missing_block(page, document)
    rows, complete = outline_rows(regions_in(document, span), budget(call) * 9 // 10)
    deeper = () if complete else (f"/outline {quote(name + '#ID')}",)
    return View(
        f"Outline of {page.label} ({describe_size(span.end - span.start)})",
        "\n".join(rows) or "(no headings)",
        Form.TEXT,
        hints=(f"/open {quote(name + '#ID')}", *deeper),
    )


async def navigate(call: Call) -> View:
    name = call.args.strip().removeprefix("@")
    page = await (current_page(call) if name == "page" else require_page(call))
    menus = {menu.name: menu for menu in await declare_links(call, page)} if page else {}
    if name in menus:
        rows = menus[name].rows() or [menus[name].fault or "(empty)"]
    elif name == "page":
        rows = [f"@{each} → {_value(call, each)}" for each in reversed(call.topic.shortcuts.live())]
    elif page and name in ("scaffold", "create", "bootstrap"):
        return _scaffold(page)
    elif name:
        raise NotFound(f"No menu named {name}.{did_you_mean(name, list(menus))}", "/nav")
    elif len(menus) == 1:
        rows = [row for menu in menus.values() for row in menu.rows() or [menu.fault]]
    else:
        rows = [
            f"/nav {menu.name} ({len(menu.entries)}): "
            + (menu.fault or ", ".join(label for label, _ in menu.entries[:_MENU_PREVIEW]))
            for menu in menus.values()
        ]
    if not rows:
        return View("No shortcuts." if name else "This page has no menu.", hints=("/outline",))
    return View(text="\n".join(rows), form=Form.TEXT, hints=("/open @ID",))


def _scaffold(page: Page) -> View:
    rows: dict[str, str] = {}
    for link in page.document.links if page.document else ():
        label = label_of(page.document, link) if page.document else ""
        if name := link.name or slug(shortened(label, 20)).strip("-") or slug(label):
            rows.setdefault(name, f"[@{name} {label}]({link.target})")
    status = "A menu of this page's links. Save it, then add [!nav:main](FILE) to the page."
    return View(status, "\n".join(rows.values()) or "(no links)", Form.TEXT)


def _value(call: Call, name: str) -> str:
    value = shortcut(call, name).value
    return f"({', '.join(value)})" if isinstance(value, tuple) else value or ""


async def info(call: Call) -> View:
    target = one_target(call.args)
    if target.startswith("@") and (held := HELD.fullmatch(target[1:])):
        result = await held_page(call, int(held[1]) if held[1] else None)
        about = f"{describe_size(result.source.body.size)} {result.source.media}".rstrip()
        return View(f"{result.label}: {about}", hints=(f"/open {result.label}",))
    if target.startswith("@"):
        text = f"{target} → {_value(call, target[1:])}"
        return View(text=text, form=Form.TEXT, hints=(f"/open {target}",))
    try:
        page, absent = await (load(call, target) if target else current_page(call)), "nothing"
    except NotFound as error:
        if target:
            raise
        page, absent = None, f"nothing. {error.message}"
    topic = call.topic
    rows: dict[str, object] = {"topic": topic.name, "workspace": call.caller.workspace}
    rows |= _page_facts(page) if page else {"open": absent}
    rows |= {
        "history": len(topic.history),
        "shortcuts": (count := len(topic.shortcuts.live())) and f"{count} (/nav page)",
        "variables": any(topic.variables.values()) and "/set",
        "last result": topic.latest and f"@out-{topic.latest}",
    }
    lines = [f"{key}: {value}" for key, value in rows.items() if value]
    if page and page.document:
        lines += (f"[!] {problem.describe(page.label)}" for problem in page.document.problems)
    return View(
        text="\n".join(lines), form=Form.TEXT, hints=("/outline", "/source") if page else ()
    )


def _page_facts(page: Page) -> dict[str, object]:
    facts: dict[str, object] = {
        "open": page.label,
        "origin": page.origin.kind,
        "size": not page.is_folder and describe_size(page.source.body.size),
    }
    if document := page.document:
        facts |= {
            "title": document.title,
            "version": document.frontmatter.version,
            "blocks": len(document.regions),
            "menus": ", ".join(each.id for each in document.directives if each.kind == "nav"),
            "actions": ", ".join(f"{each.id}({each.verb})" for each in document.actions.values()),
        }
    return facts


async def source(call: Call) -> View:
    page = await load(call, one_target(call.args))
    if page.is_folder:
        raise InvalidTarget(f"{page.label} is a folder.", f"/ls {quote(page.label)}")
    if not page.path and not page.is_held and page.source.note and not page.source.original:
        page = await fetch(call, page.source.uri, page.via)
    body = page.source.original or page.source.body
    if is_binary(body.read(0, SAMPLE)):
        return View(f"Source of {page.label}", None, raw=body)
    read = note_read(call, page.path, body) if page.path else None
    return View(f"Source of {page.label}", body, Form.TEXT, read=read)


COMMANDS = (
    Command("outline", outline, "[TARGET]", "Headings, with their addresses and sizes"),
    Command("nav", navigate, "[MENU|page|scaffold]", "Menus; `page` reveals all shortcuts"),
    Command(
        "info", info, "[@ID|TARGET]", "About the topic or a target; what a shortcut stands for"
    ),
    Command("source", source, "[TARGET]", "A document as it was written, with nothing hidden"),
)

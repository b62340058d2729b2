"""Looking into a document: `/outline`, `/nav`, `/info` and `/source`."""

from string_runtime.body import describe_size, off_loop
from string_runtime.calls.call import Call
from string_runtime.calls.result import ByFormat, Display, Result, Summary, Verbatim, text_result
from string_runtime.calls.verb import Verb, operand
from string_runtime.documents.code import outline_code, outliner_of
from string_runtime.documents.code_folder import outline_folder
from string_runtime.documents.links import Menu, declare_links
from string_runtime.documents.locate import held_result, load, shortcut
from string_runtime.documents.markdown import label_of, outline_rows
from string_runtime.documents.offers import short_name
from string_runtime.documents.page import Page, current_page, fetch, held_page, require_page
from string_runtime.documents.parts import data_of, regions_in, span_of
from string_runtime.documents.reads import note_read
from string_runtime.errors import InvalidTarget, NotFound
from string_runtime.formats.data.binary import SAMPLE, is_binary
from string_runtime.phrases import sentences
from string_runtime.sfmd.document import Document
from string_runtime.sfmd.regions import shortened, slug
from string_runtime.sfmd.words import did_you_mean, quote, unquoted
from string_runtime.store.shortcuts import HELD
from string_runtime.verbs.open import TARGET, is_about_output

_MENU_PREVIEW = 3
_LONGEST_NAME = 20


async def outline(call: Call, target: str = "") -> Result:
    page = await load(call, unquoted(target))
    if page.is_folder and page.path:
        if page.block:
            raise InvalidTarget(
                "Name a folder, or a symbol in a file.", f"/open {quote(page.address)}"
            )
        return await outline_folder(call, page.path)
    if outliner := outliner_of(page):
        return await outline_code(call, page, outliner)
    page.require_readable()
    document = page.document
    if not document:
        cause = f"{page.label} is not Markdown, or code in a language that has an outline."
        raise InvalidTarget(cause, f"/grep PATTERN {quote(page.label)}")
    span = span_of(page, page.source.body, document)
    regions, room = regions_in(document, span), call.budget * 9 // 10
    rows, complete = await off_loop(span.end - span.start, lambda: outline_rows(regions, room))
    section = quote(f"{short_name(call, page)}#ID")
    hints = [f"/open {section}"] if complete else [f"/open {section}", f"/outline {section}"]
    status = f"Outline of {page.label} ({describe_size(span.end - span.start)})"
    return text_result("\n".join(rows) or "(no headings)", *hints, status=status)


async def navigate(call: Call, menu: str = "") -> Result:
    name = menu.strip().removeprefix("@")
    page = await (current_page(call) if name == "page" else require_page(call))
    menus = {each.name: each for each in await declare_links(call, page)} if page else {}
    if not name and len(menus) == 1:
        (name,) = menus
    if name in menus:
        rows = menus[name].rows() or [menus[name].fault or "(empty)"]
    elif name == "page":
        rows = [f"@{each} → {_value(call, each)}" for each in reversed(call.topic.shortcuts.live())]
    elif name == "scaffold" and page:
        return _scaffold(page.document)
    elif name:
        raise NotFound(f"No menu named {name}.{did_you_mean(name, list(menus))}", "/nav")
    else:
        rows = list(map(_preview, menus.values()))
    if not rows:
        return Result("No shortcuts." if name else "This page has no menu.", hints=("/outline",))
    return text_result("\n".join(rows), "/open @ID")


async def info(call: Call, target: str = "") -> Result:
    target = unquoted(target)
    if target.startswith("@") and HELD.fullmatch(target[1:]):
        held = await held_page(await held_result(call, target))
        about = sentences(describe_size(held.source.body.size), held.source.media)
        # Its data stays `@out`, though it is not shown.
        data = await data_of(call, held)
        status = f"{held.label}: {about}"
        return data._replace(status=status, display=Summary(), hints=(f"/open {held.label}",))
    if target.startswith("@"):
        return text_result(f"{target} → {_value(call, target[1:])}", f"/open {target}")
    topic = call.topic
    facts: dict[str, object] = {"topic": topic.name, "workspace": call.caller.workspace}
    policy = call.gate.guard.policy
    if call.caller.workspace and policy and not policy.workspace:
        facts["workspace"] = f"none; paths start at {call.caller.workspace}"
    try:
        page = await (load(call, target) if target else current_page(call))
        facts |= _page_facts(page) if page else {"open": "nothing"}
    except NotFound as error:
        if target:
            raise
        page, facts["open"] = None, f"nothing. {error.message}"
    shortcuts = len(topic.shortcuts.live())
    facts |= {
        "history": len(topic.history),
        "shortcuts": shortcuts and f"{shortcuts} (/nav page)",
        "variables": any(topic.variables.values()) and "/set",
        "last result": topic.results and f"@out-{topic.results}",
    }
    lines = [f"{key}: {value}" for key, value in facts.items() if value]
    if not page:
        return text_result("\n".join(lines))
    if page.document:
        lines += (f"[!] {problem.describe(page.label)}" for problem in page.document.problems)
    name = quote(page.label)
    return text_result("\n".join(lines), f"/outline {name}", f"/source {name}")


async def source(call: Call, target: str = "") -> Result:
    page = await load(call, unquoted(target))
    if page.is_folder:
        raise InvalidTarget(f"{page.label} is a folder.", f"/ls {quote(page.label)}")
    if not page.path and not page.is_held and page.source.note and not page.source.original:
        # Of an open web page only the conversion is kept.
        page = await fetch(call, page.source.uri, page.via)
    body = page.source.original or page.source.body
    display: Display = ByFormat()
    if not is_binary(body.read(0, SAMPLE)):
        display = Verbatim(read=note_read(call, page.path, body) if page.path else None)
    return Result(f"Source of {page.label}", body, display, is_file=True)


def _preview(menu: Menu) -> str:
    labels = ", ".join(label for label, _ in menu.entries[:_MENU_PREVIEW])
    return f"/nav {menu.name} ({len(menu.entries)}): {menu.fault or labels}"


def _scaffold(document: Document | None) -> Result:
    rows: dict[str, str] = {}
    for link in document.links if document else ():
        label = label_of(document, link) if document else ""
        name = link.name or slug(shortened(label, _LONGEST_NAME)).strip("-") or slug(label)
        if name:
            rows.setdefault(name, f"[@{name} {label}]({link.target})")
    status = "A menu of this page's links. Save it, then add [!nav:main](FILE) to the page."
    return text_result("\n".join(rows.values()) or "(no links)", status=status)


def _value(call: Call, name: str) -> str:
    value = shortcut(call, name).value
    return f"({', '.join(value)})" if isinstance(value, tuple) else value or ""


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


VERBS = (
    Verb(
        "outline",
        outline,
        "[TARGET]",
        "Headings, or the symbols of a source file or folder",
        parameters=(TARGET,),
        in_shell=is_about_output,
    ),
    Verb(
        "nav",
        navigate,
        "[MENU|page|scaffold]",
        "Menus; `page` reveals all shortcuts",
        parameters=(operand("menu"),),
    ),
    Verb(
        "info",
        info,
        "[@ID|TARGET]",
        "About the topic or a target; what a shortcut stands for",
        parameters=(TARGET,),
        in_shell=is_about_output,
    ),
    Verb(
        "source",
        source,
        "[TARGET]",
        "A document as it was written, with nothing hidden",
        parameters=(TARGET,),
    ),
)

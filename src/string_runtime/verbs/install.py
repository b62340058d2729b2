"""Packages: `/install`, `/uninstall`, `/check`, and the `app` and `tool` hubs."""

import asyncio
from pathlib import Path
from typing import Any

from string_runtime.body import load_module
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result, Summary, text_result
from string_runtime.calls.verb import Arguments, Verb, flag, operand, option
from string_runtime.documents.locate import load
from string_runtime.errors import FormatError, InvalidPayload, InvalidTarget
from string_runtime.packages.importers.table import FLAGS
from string_runtime.packages.location import COMMAND, bundled_names, offer_bundled
from string_runtime.packages.project.listing import Order, describe_waiting
from string_runtime.packages.summary import first_sentence
from string_runtime.phrases import counted
from string_runtime.sfmd.words import quote, unquoted
from string_runtime.store.packages import ENTRY
from string_runtime.trust.effects import Read
from string_runtime.verbs.open import TARGET

_DESCRIBED = 30
_NAMED_CHARACTERS = 1200
_DETAIL = """\
It takes an SFMD page, folder or manifest, OpenAPI, GraphQL, skills, an MCP server or a host's \
MCP config.
SOURCE  a path, a URL, `GIT_URL[/PATH][@REF]` or `gh:OWNER/REPO[/PATH][@REF]`
SOURCE#PART  one app of several
NAME  an installed app, again from its source
--mcp "COMMAND"  in place of SOURCE: an MCP server's command line, or its URL
--project  list it in `.string/apps.toml`; a bare /install installs that list
--update  pin the project's apps, or the named one, anew
--app, --tool  its type, when its frontmatter has none
--link, --local  keep a URL as a link (a page's default), or copy it so that shell actions run
--base-url URL  an API's server
--auth KIND  `bearer`, `basic`, `header:NAME`, `query:NAME` or `cookie:NAME`
--only SERVER,…  these servers of a config
--client-id ID, --redirect-uri URL  an OAuth client registered with an MCP server"""
_ROUTING = "string_runtime.packages.project.routing"


async def install(call: Call, source: str = "", name: str = "", **flags: Any) -> Result:
    await load_module(_ROUTING)
    from string_runtime.packages.project.routing import install_order

    if "mcp" in flags:
        if source:
            raise InvalidPayload('Put all of the command in quotes: --mcp "npx -y some-server".')
        source = COMMAND + flags["mcp"]
    kind, delivery = _either(flags, "app", "tool"), _either(flags, "link", "local")
    given = {f"--{key.replace('_', '-')}": value for key, value in flags.items()}
    options = {key: value for key, value in given.items() if key in FLAGS}
    link = delivery == "link" if delivery else None
    order = Order(source, options, name, kind, link)
    project, update = bool(flags.get("project")), bool(flags.get("update"))
    return await install_order(call, order, project=project, update=update)


async def uninstall(call: Call, name: str, purge: bool = False, project: bool = False) -> Result:
    await load_module(_ROUTING)
    from string_runtime.packages.project.routing import uninstall_named

    return await uninstall_named(call, name, purge=purge, project=project)


async def check_pages(call: Call, target: str = "") -> Result:
    from string_runtime.packages.checking import check

    path = await _checked_path(call, unquoted(target))
    await call.gate.check(Read(path))
    report = await asyncio.to_thread(check, call.gate, [path])
    text = "\n".join(finding.describe(call.label) for finding in report.findings)
    if report.errors:
        first = next(each for each in report.findings if not each.problem.warning)
        listed = text_result(
            text, f"/edit {quote(call.label(first.path))}", status=report.summary()
        )
        return listed._replace(code=FormatError.default_code)
    is_app = path.name == ENTRY or (path / ENTRY).is_file()
    verb = "install" if is_app and not call.packages.owner_of(path.as_uri()) else "open"
    return text_result(text, f"/{verb} {quote(call.label(path))}", status=report.summary())


async def app_hub(call: Call) -> Result:
    """Tools are listed too, since everything that works on an app works on them."""
    packages, waiting = call.packages.summaries(), await describe_waiting(call)
    if waiting:
        # In an app's topic, a bare /install is about that app.
        hint = "/install --project" if call.topic.app else "/install"
        hub = (
            _hub("app", packages, "/open app:NAME")
            if packages
            else Result("No apps are installed.")
        )
        return hub._replace(notices=(waiting,), hints=(hint, *hub.hints))
    if not packages:
        offer = offer_bundled(bundled_names())
        return text_result(offer, "/install SOURCE", status="No apps are installed.")
    return _hub("app", packages, "/open app:NAME")


async def tool_hub(call: Call) -> Result:
    packages = call.packages.summaries("tool")
    if not packages:
        return Result("No tools are installed.", hints=("/install SOURCE", "/open app"))
    return _hub("tool", packages, "/tool:NAME.ACTION ARGS")


def _hub(kind: str, packages: list[tuple[str, str]], use: str) -> Result:
    """A page that stays small however many there are."""
    status = counted(len(packages), kind, grouped=True)
    if len(packages) <= _DESCRIBED:
        rows = _rows([(name, first_sentence(about, 80)) for name, about in packages])
        return text_result(rows, use, "/find WORDS", status=status)
    names = ", ".join(name for name, _ in packages)
    if len(names) > _NAMED_CHARACTERS:
        names = names[:_NAMED_CHARACTERS].rpartition(", ")[0]
        names += f" and {len(packages) - names.count(',') - 1:,} more"
    whole = text_result(_rows(packages), "/find WORDS", use, status=status)
    return whole._replace(display=Summary(names, omits=True), media="text/plain")


def _rows(packages: list[tuple[str, str]]) -> str:
    return "\n".join(f"{name} — {about}" if about else name for name, about in packages)


def _either(flags: Arguments, first: str, second: str) -> str:
    chosen = [word for word in (first, second) if flags.get(word)]
    if len(chosen) > 1:
        raise InvalidPayload(f"Give --{first} or --{second}, not both.")
    return "".join(chosen)


async def _checked_path(call: Call, target: str) -> Path:
    """A folder or an app means all of its pages."""
    if target and call.exists(target):
        return call.path(target)
    page = await load(call, target)
    if not page.path:
        raise InvalidTarget("Only local pages are checked.", f"/open {quote(page.label)} > page.md")
    package = page.package
    if package and package.folder and package.uri == page.source.uri:
        return package.folder
    return page.path


VERBS = (
    Verb(
        "install",
        install,
        "SOURCE [--as NAME]",
        "Add an app, OpenAPI description, skill or MCP server",
        _DETAIL.strip(),
        parameters=(
            operand("source"),
            option("as", keyword="name"),
            option("mcp"),
            *map(flag, ("app", "tool", "link", "local", "project", "update")),
            *(option(name.removeprefix("--")) for name in FLAGS),
        ),
        listed=True,
    ),
    Verb(
        "uninstall",
        uninstall,
        "NAME [--purge] [--project]",
        "Remove an app and its stored values",
        "--purge  also delete files that somebody edited\n"
        "--project  also take it off the project's list",
        parameters=(operand("name", required=True), flag("purge"), flag("project")),
    ),
    Verb(
        "check",
        check_pages,
        "[PATH]",
        "Find format errors and broken links in an app or page that you wrote",
        "PATH is a page, a folder or app:NAME; without it, the open page. "
        "Each problem is FILE:LINE, its cause and its fix.",
        parameters=(TARGET,),
    ),
    Verb("", app_hub, summary="Installed apps", scope="app"),
    Verb("", tool_hub, summary="Installed tools", scope="tool"),
)

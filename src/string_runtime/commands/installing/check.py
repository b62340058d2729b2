"""`/check`: what `sfmd check` tells an author, for an agent that writes apps."""

import asyncio
from pathlib import Path

from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.command import Command
from string_runtime.commands.calls.registry import registry
from string_runtime.commands.pages.locate import load, one_target
from string_runtime.errors import FormatError, InvalidTarget
from string_runtime.sfmd.words import quote
from string_runtime.store.packages import ENTRY
from string_runtime.trust.effects import Read
from string_runtime.trust.origin import CALLER
from string_runtime.view.view import Form, View


async def check_pages(call: Call) -> View:
    from string_runtime.packages.checking import check

    path = await _chosen(call, one_target(call.args))
    await call.guard.check(Read(path), CALLER)
    report = await asyncio.to_thread(check, [path], lambda file: call.guard.permits(Read(file)))
    text = "\n".join(finding.describe(call.label) for finding in report.findings)
    if report.errors:
        first = next(each for each in report.findings if not each.problem.warning)
        hint, code = f"/edit {quote(call.label(first.path))}", FormatError.default_code
        return View(report.summary(), text, Form.TEXT, hints=(hint,), code=code)
    is_app = path.name == ENTRY or (path / ENTRY).is_file()
    verb = "install" if is_app and not registry(call).owner_of(path.as_uri()) else "open"
    return View(report.summary(), text, Form.TEXT, hints=(f"/{verb} {quote(call.label(path))}",))


async def _chosen(call: Call, target: str) -> Path:
    """A folder or an app means all of its pages."""
    if target and call.caller.workspace and call.path(target).exists():
        return call.path(target)
    page = await load(call, target)
    if not page.path:
        raise InvalidTarget("Only local pages are checked.", f"/open {quote(page.label)} > page.md")
    package = page.package
    return (
        package.folder
        if package and package.folder and package.uri == page.source.uri
        else page.path
    )


COMMANDS = (
    Command(
        "check",
        check_pages,
        "[PATH]",
        "Find format errors and broken links in an app or page that you wrote",
        "PATH is a page, a folder or app:NAME; without it, the open page. "
        "Each problem is FILE:LINE, its cause and its fix.",
    ),
)

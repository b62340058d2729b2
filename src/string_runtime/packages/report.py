"""The reply to an install: what each app can do, what it lacks and what was not converted."""

import asyncio
import shlex
import shutil
from collections import Counter
from pathlib import Path

from string_runtime.body import Spool
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result, text_result
from string_runtime.effects.shell.process import Process, run_process
from string_runtime.errors import StringError
from string_runtime.packages.importers.importer import Draft
from string_runtime.packages.install import NOTES, Installed
from string_runtime.packages.needs import PROBE, Needs, find_needs
from string_runtime.packages.recognise import Recognised
from string_runtime.packages.summary import flatten
from string_runtime.phrases import clip, sentences, some
from string_runtime.sfmd.words import quote
from string_runtime.store.packages import ENTRY
from string_runtime.trust.effects import Spawn
from string_runtime.trust.origin import CALLER
from string_runtime.trust.secrets import Owner
from string_runtime.trust.signing import key_name

_NOTES_SHOWN = 3
_PROBE_SECONDS = 10


async def report(
    call: Call, found: Recognised, installed: list[tuple[Draft, Installed]], left_out: list[str]
) -> Result:
    lines: list[str] = []
    for draft, each in installed:
        package = each.package
        verb = "Reinstalled" if each.replaced else "Installed"
        if package.folder is None:
            verb = "Linked"
        kind = f" ({found.importer.title})" if found.importer else ""
        lines.append(f"{verb} {package.kind}:{package.name}{kind}: {each.abilities.describe()}.")
        lines += filter(None, [draft.awaits])
        lines += draft.advice
        lines += _standing(each)
        lines += _replacement(call, each)
        lines += await _needs(call, each)
        lines += _python_needs(call, each)
        lines += _notes(call, each, draft, imported=found.importer is not None)
    lines += left_out
    first = installed[0][1].package
    hint = f"/open {first.kind}:{first.name}" if len(installed) == 1 else "/open app:NAME"
    setup = _setup(call, installed[0][1]) if len(installed) == 1 else ()
    return text_result("\n".join(lines), *setup, hint)


def _setup(call: Call, installed: Installed) -> tuple[str, ...]:
    """How to store the first value that an app reads, while it has none."""
    package, names = installed.package, installed.abilities.secrets
    owner = Owner.of(package)
    if not names or call.services.secrets.entries(owner):
        return ()
    actions = (action for page in installed.pages.values() for action in page.actions.values())
    usual = Counter(action.auth[0][0] for action in actions if action.auth and action.auth[0])
    name = usual.most_common(1)[0][0].variables[0] if usual else names[0]
    return (f'in topic app:{package.name}: /set ${name} = "…"',)


def _standing(installed: Installed) -> list[str]:
    key, gained, locked = installed.standing
    lines = [f"Signed by key {key_name(key)}."] if key else []
    if gained:
        lock = "Its stored secrets are locked until the user accepts that; using one asks them."
        lines.append(sentences(f"This update gains {some(gained, 12)}.", lock if locked else ""))
    return lines


def _replacement(call: Call, installed: Installed) -> list[str]:
    lines = []
    was, now = installed.was, installed.pages[ENTRY].frontmatter.version
    if was and now and was != now:
        lines.append(clip(flatten(f"Version {was} is now {now}."), 100))
    if (old := installed.replaced) and old.source != installed.package.source:
        lines.append(f"It replaces the one from {old.source}, without that one's stored values.")
    if installed.kept:
        lines.append(f"The edited files that were there are now in {call.label(installed.kept)}.")
    return lines


def _notes(call: Call, installed: Installed, draft: Draft, *, imported: bool) -> list[str]:
    warnings = [
        problem.describe(name)
        for name, page in installed.pages.items()
        for problem in page.problems
    ]
    lines = []
    for notes, whole in ((draft.notes, NOTES if imported else ""), (warnings, "")):
        lines += [clip(flatten(note), 200) for note in notes[:_NOTES_SHOWN]]
        if (more := len(notes) - _NOTES_SHOWN) > 0:
            folder = installed.package.folder
            where = f": /open {quote(call.label(folder / whole))}" if whole and folder else "."
            lines.append(f"… and {more} more{where}")
    return lines


def _python_needs(call: Call, installed: Installed) -> list[str]:
    package, lines = installed.package, []
    if installed.abilities.python and package.folder is None:
        lines.append(f"Python actions run only from a copy: /install {package.name} --local")
    if missing := [name for name in installed.abilities.uses if not call.packages.get(name)]:
        lines.append(f"It uses apps that are not installed: {', '.join(missing)}.")
    return lines


async def _needs(call: Call, installed: Installed) -> list[str]:
    package, commands = installed.package, installed.abilities.commands
    if not commands:
        return []
    if package.folder is None:
        return [f"Shell actions run only from a copy: /install {package.name} --local"]
    folder, shelf = package.folder, call.packages.shelf

    def look() -> Needs:
        # Another install of this name takes the folder away for a moment.
        with shelf.exclusive():
            return find_needs(folder, commands, call.caller.env)

    needs = await asyncio.to_thread(look)
    try:
        return needs.describe(await _lacking(call, needs.python), package.folder)
    except StringError as error:
        unchecked = f"Its Python packages were not checked: {error.message}"
        return [*needs.describe([], package.folder), unchecked]


async def _lacking(call: Call, wanted: list[str]) -> list[str]:
    """Asks the Python that the app's actions will run on, which need not be ours."""
    env = {name: call.caller.env[name] for name in ("PATH", "HOME") if name in call.caller.env}
    if not wanted or not shutil.which("python3", path=env.get("PATH")):
        return wanted
    script = shlex.join(["python3", "-c", PROBE, *wanted])
    shown = "python3 (to see which packages are installed)"
    process, output = Process(script, shown, Path("/"), env, timeout=_PROBE_SECONDS), Spool()
    # Nobody should be asked to approve a look that they did not ask for.
    if not call.gate.allows(Spawn(shown)):
        raise StringError("the policy does not let python3 run.")
    if status := await run_process(process, call.gate, CALLER, output, Spool()):
        raise StringError(f"python3 exited with {status}.")
    return [word for word in output.body().text().split() if word in wanted]

"""The reply to an install: what each app can do, what it lacks and what was not converted."""

import asyncio
import shlex
import shutil
from collections import Counter
from pathlib import Path

from string_runtime.body import Spool
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result, text_result
from string_runtime.documents.offers import terminal_way
from string_runtime.effects.shell.process import Process, run_process
from string_runtime.errors import StringError
from string_runtime.packages.importers.importer import Draft, Importer
from string_runtime.packages.install import NOTES, Installed
from string_runtime.packages.needs import PROBE, Needs, find_needs
from string_runtime.packages.recognise import Recognised
from string_runtime.packages.summary import flatten
from string_runtime.phrases import clip, sentences, some
from string_runtime.sfmd.words import quote
from string_runtime.store.packages import ENTRY, Package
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
        lines += await describe_install(call, found.importer, draft, each)
    lines += left_out
    first = installed[0][1].package
    hint = f"/open {first.kind}:{first.name}" if len(installed) == 1 else "/open app:NAME"
    setup = _setup(call, installed[0][1]) if len(installed) == 1 else ()
    return text_result("\n".join(lines), *setup, hint)


async def describe_install(
    call: Call, importer: Importer | None, draft: Draft, installed: Installed
) -> list[str]:
    package = installed.package
    verb = "Reinstalled" if installed.replaced else "Installed"
    if package.folder is None:
        verb = "Linked"
    kind = f" ({importer.title})" if importer else ""
    lines = [f"{verb} {package.kind}:{package.name}{kind}: {installed.abilities.describe()}."]
    lines += filter(None, [draft.awaits])
    lines += draft.advice
    lines += _standing(installed)
    lines += _replacement(call, installed)
    lines += await _needs(call, installed)
    lines += _python_needs(call, installed)
    lines += _notes(call, installed, draft, imported=importer is not None)
    if _is_hidden(call, package):
        lines.append(f"In this project, {package.name} stays the project's app. Use --as NAME.")
    return lines


def _is_hidden(call: Call, package: Package) -> bool:
    seen = call.packages.get(package.name)
    return seen is not None and seen.holder != package.holder


def unset_values(call: Call, installed: Installed) -> list[str]:
    """The stored values that an app reads and lacks. Of several ways to sign in, the usual one."""
    stored = call.services.secrets.entries(Owner.of(installed.package))
    ways = _ways_to_sign_in(installed)
    signing = {name for way in ways for name in way}
    wanted = [name for name in installed.abilities.secrets if name not in signing]
    if ways and not any(stored.keys() >= set(way) for way in ways):
        wanted = [*ways[0], *wanted]
    return [name for name in wanted if name not in stored]


def _ways_to_sign_in(installed: Installed) -> list[tuple[str, ...]]:
    """The variables of each way, beginning with the one that most actions try first."""
    actions = [action for page in installed.pages.values() for action in page.actions.values()]
    firsts = Counter(action.auth[0] for action in actions if action.auth)
    ways = [way for way, _ in firsts.most_common()]
    ways += (way for action in actions for way in action.auth)
    names = (tuple(name for each in way for name in each.variables) for way in ways if way)
    return list(dict.fromkeys(names))


def setting_hint(app: str, name: str, flag: str = "") -> str:
    """How to store a value. The terminal's way, which no model sees, takes no flag."""
    hint = f'in topic app:{app}: /set {flag}${name} = "…"'
    if flag:
        return hint
    return f"{hint} {terminal_way(app, name)}"


def _setup(call: Call, installed: Installed) -> tuple[str, ...]:
    """How to store the first value that an app reads, while it has none."""
    package, names = installed.package, unset_values(call, installed)
    if not names or call.services.secrets.entries(Owner.of(package)) or _is_hidden(call, package):
        return ()
    return (setting_hint(package.name, names[0]),)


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

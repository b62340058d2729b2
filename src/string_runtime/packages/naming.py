"""Under which name and as what each draft is installed, and what it may replace."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from string_runtime.errors import Conflict, FormatError, InvalidPayload
from string_runtime.packages.importers.importer import Draft, content_of
from string_runtime.packages.location import Location, package_name
from string_runtime.packages.recognise import Recognised
from string_runtime.phrases import some
from string_runtime.sfmd.frontmatter import Frontmatter, read_frontmatter
from string_runtime.sfmd.words import quote
from string_runtime.store.holders import folder_of
from string_runtime.store.packages import ENTRY, Package, Registry
from string_runtime.trust.secrets import Owner


@dataclass(frozen=True, slots=True)
class Plan:
    """One app to install; most fields become its `Package`'s.

    in_place: The source is the package's own folder, whose files stay as they are.
    holder:   The agent, or the agent within a project, whose app it will be.
    only_over: The fingerprint of the one version that it may replace, if it is made from that.
    """

    draft: Draft
    name: str
    kind: str
    source: str
    address: str
    identity: str
    options: Mapping[str, str]
    link: str
    imported: bool
    holder: str
    in_place: bool = False
    pin: str = ""
    only_over: str = ""

    @property
    def owner(self) -> Owner:
        return Owner(self.holder, self.name, self.source)


def make_plans(
    registry: Registry,
    location: Location,
    found: Recognised,
    options: Mapping[str, str],
    *,
    name: str = "",
    kind: str = "",
) -> list[Plan]:
    """`name` and `kind` are the caller's choices, if any."""
    if name and len(found.drafts) > 1:
        parts = [draft.part for draft in found.drafts]
        raise InvalidPayload(
            f"--as names one app, and the source has {some(parts, 12)}.",
            f"/install {quote(f'{location.address}#{parts[0]}')} --as {quote(name)}",
        )
    plans: list[Plan] = []
    for draft in found.drafts:
        front = _frontmatter(draft)
        own = location.within(draft.part)
        plan = Plan(
            draft=draft,
            name=package_name(name or (draft.name if found.importer else front.name or draft.name)),
            kind=kind or front.type.lower(),
            source=own.source,
            address=own.address,
            identity=f"{front.namespace}/{front.name}" if front.namespace else "",
            options=options,
            link=found.link,
            imported=found.importer is not None,
            holder=registry.holder,
        )
        if plan.imported and not name:
            plan = replace(plan, name=_free_name(registry, plan, [one.name for one in plans]))
        plans.append(_against_installed(registry, plan, location, named=bool(name)))
    return plans


def check_replaces(old: Package | None, plan: Plan) -> None:
    """A package gives way to its own source, or to a package of the same identity.

    In a project, its list of apps says what each name stands for.
    """
    if plan.only_over and (old is None or old.fingerprint != plan.only_over):
        raise Conflict(f"{plan.name} was installed again or removed meanwhile.")
    if folder_of(plan.holder):
        return
    if old and old.source != plan.source and old.identity != plan.identity:
        raise Conflict(
            f"{old.name} is already installed, as {old.identity or 'another app'} "
            f"from {old.source}.",
            f"/install {quote(plan.address)} --as {plan.name}-2",
            f"/uninstall {old.name}",
        )


def _against_installed(registry: Registry, plan: Plan, location: Location, *, named: bool) -> Plan:
    folder = Path(location.source)
    if not plan.imported and folder.parent == registry.shelf.packages.resolve():
        own = not named or plan.name == folder.name
        if own and package_name(folder.name) == folder.name and (folder / ENTRY).is_file():
            plan = replace(plan, name=folder.name, in_place=True)
    old = registry.get(plan.name)
    if old:
        plan = replace(plan, name=old.name)
        if plan.in_place:
            plan = replace(plan, source=old.source, address=old.address, options=old.options)
            plan = replace(plan, pin=old.pin)
        if old.source == plan.source and plan.kind not in ("app", "tool"):
            plan = replace(plan, kind=old.kind)
    if plan.kind not in ("app", "tool"):
        raise InvalidPayload(
            "Its frontmatter has no `type: app` or `type: tool`.",
            f"/install {quote(plan.address)} --app",
        )
    check_replaces(old, plan)
    return plan


def _free_name(registry: Registry, plan: Plan, taken: list[str]) -> str:
    """Unrelated APIs often share a title, so an import replaces only its own earlier self."""
    name, numbers = plan.name, count(2)
    folded = {each.lower() for each in taken}
    while name.lower() in folded or ((old := registry.get(name)) and old.source != plan.source):
        name = f"{plan.name}-{next(numbers)}"
    return name


def _frontmatter(draft: Draft) -> Frontmatter:
    front, _, problems = read_frontmatter(content_of(draft.files[ENTRY]))
    if problems:
        raise FormatError(problems[0].describe(ENTRY))
    return front

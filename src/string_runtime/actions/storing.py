"""Storing an app's `$VALUES`: for `/set` and for `… > $NAME`."""

from contextlib import suppress

from string_runtime.calls.call import Call
from string_runtime.documents.owners import literal_hosts
from string_runtime.documents.page import current_page, fetch
from string_runtime.errors import InvalidPayload, NotFound
from string_runtime.trust.effects import Change
from string_runtime.trust.masking import refuse_masks
from string_runtime.trust.origin import CALLER
from string_runtime.trust.secrets import Owner


def app_owner(call: Call, app: str, *, of_project: bool = False) -> Owner:
    """An app that is not installed yet has no source, and is the project's if that lists it.

    of_project: It is the project's, even while the agent's own app has the name.
    """
    packages = call.packages.of_project() if of_project else call.packages
    if package := packages.get(app):
        return Owner.of(package)
    if listed := packages.listed(app):
        return Owner(packages.of_project().holder, listed, "")
    if of_project:
        raise NotFound(f"This project lists no app named {app}.", "/open app")
    return Owner(call.caller.agent, app, "")


def storing(*names: str) -> Change:
    """The effect that the policy judges. Each name has its `$`."""
    return Change(f"changing {', '.join(names)}")


async def store_secret(call: Call, app: str, name: str, value: str, config: str = "") -> str:
    """Store a value that the caller has not seen as the secret `$name`, and say so.

    It is never a setting, whatever its name, and never holds a secret of another app.
    """
    if not value.strip():
        raise InvalidPayload(f"The value for ${name} is empty.")
    refuse_masks(value)
    secrets, owner = call.services.secrets, app_owner(call, app)
    own = secrets.values(owner, config).values()
    for other, whole in secrets.masker.find(value.encode(errors="replace")):
        # Tokens of one kind may begin alike, so only a whole secret counts.
        if whole in value and whole not in own:
            raise InvalidPayload(f"The value holds ${other}, a secret of another app.")
    await call.gate.check(storing(f"${name}"))
    hosts = await pinned_hosts(call, app, name)
    secrets.set(owner, name, value, config, plain=False, hosts=hosts or ())
    return f"${name} is stored for app:{owner.app}{describe_pin(hosts)}."


async def pinned_hosts(call: Call, app: str, name: str) -> list[str] | None:
    """For a linked app, the hosts of the actions that name the secret now."""
    package = call.packages.get(app)
    if not package or package.folder:
        return None
    packages, shown = call.packages, await current_page(call)
    pages = {shown.source.uri: shown} if shown else {}
    declaring = (packages.page_of(package.name, each) for each in packages.action_ids(package.name))
    for uri in (package.uri, *declaring):
        if uri and uri not in pages:
            with suppress(NotFound):
                pages[uri] = await fetch(call, uri, CALLER)
    hosts: set[str] = set()
    for page in pages.values():
        if page.document and page.package == package:
            for action in page.document.actions.values():
                if name in action.dollar_names:
                    hosts |= literal_hosts(action, page.source.uri)
    return sorted(hosts)


def describe_pin(hosts: list[str] | None) -> str:
    if hosts is None:
        return ""
    return f", to be sent only to: {', '.join(hosts) or 'no host'}"

"""Secrets that an update locked are opened only by a person's yes."""

from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.registry import registry
from string_runtime.commands.pages.owners import stored_for
from string_runtime.commands.pages.page import Page
from string_runtime.errors import Conflict
from string_runtime.sfmd.action import Action
from string_runtime.trust.effects import Confirm
from string_runtime.trust.guard import ApprovalRequired
from string_runtime.trust.origin import CALLER
from string_runtime.trust.secrets import Owner
from string_runtime.trust.updates import Updates


async def unlock(call: Call, page: Page, action: Action) -> None:
    """Returns once `action` may have its secrets. A program gets them all, named or not."""
    if not (package := page.package) or (action.is_http and not action.dollar_names):
        return
    secrets = {name for name, entry in stored_for(call, page).items() if not entry.plain}
    if not (secrets & action.dollar_names if action.is_http else secrets):
        return
    updates = Updates(call.services.database)
    owner = Owner(call.caller.agent, package.name, package.source)
    if gained := updates.unaccepted(owner):
        what = f"unlocking the secrets of {package.name}, whose update gained {', '.join(gained)}"
        if call.guard.dry:
            raise ApprovalRequired(f"A dry run cannot ask for {what}. Send it without --dry-run.")
        await call.guard.check(Confirm(what), CALLER)
        updates.accept(owner, gained)
    # The verdict above is on the installed version, so the action must be of that version.
    if registry(call).get(package.name) != package:
        raise Conflict(f"{package.name} was updated meanwhile. Send the command again.")

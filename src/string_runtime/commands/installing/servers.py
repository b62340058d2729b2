"""The step of `/install` that asks MCP servers what they offer, all at once."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

from string_runtime.actions.bind import Unset
from string_runtime.body import Body
from string_runtime.commands.acting.bridging import effect_of, plan_visit, pool
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.registry import registry
from string_runtime.commands.replies.pipeline import explain
from string_runtime.effects.mcp.listing import list_offers
from string_runtime.effects.mcp.oauth import TOKEN, SignInRequired
from string_runtime.effects.mcp.pool import Visit
from string_runtime.errors import LoadError, StringError
from string_runtime.packages.abilities import server_place
from string_runtime.packages.importers.mcp.app import ServerDraft, with_offers
from string_runtime.packages.naming import Plan
from string_runtime.trust.effects import Confirm, Spawn
from string_runtime.trust.origin import CALLER
from string_runtime.trust.secrets import Owner
from string_runtime.trust.updates import Updates

_ASKING = "MCP tools/list"
_LIST_SECONDS = 240
# A weak password, such as `postgres`, may also be part of a name that must stay exact.
_NAMES = ("name", "required")


async def install_servers(
    call: Call, plans: Sequence[Plan], put: Callable[[list[Plan]], Awaitable[None]]
) -> list[str]:
    """Hands each app to `put` as soon as its server has answered. Returns a line for each other."""
    visits = [_visit(call, plan) for plan in plans]
    await _check(call, plans, visits)
    turn, ready = asyncio.Lock(), list[str]()
    call.output = lambda: Body.of("".join(ready))

    async def install_one(plan: Plan, visit: Visit | StringError) -> StringError | None:
        try:
            complete = await _complete(call, plan, visit)
            async with turn:
                await put([complete])
        except Exception as error:
            return explain(call, error)
        ready.append(f"Installed app:{plan.name}.\n")
        return None

    try:
        errors = await asyncio.gather(*map(install_one, plans, visits))
    finally:
        seats = [visit.seat for visit in visits if isinstance(visit, Visit)]
        await call.services.get(pool).stop(seats.__contains__)
    if errors[0] and len(errors) == 1:
        raise errors[0]
    failed = zip(plans, errors, strict=True)
    lines = [f"Not installed: {plan.name}. {error.message}" for plan, error in failed if error]
    if all(errors):
        raise LoadError("\n".join(["No server could be installed.", *lines]))
    return lines


def _draft(plan: Plan) -> ServerDraft:
    assert isinstance(plan.draft, ServerDraft)
    return plan.draft


def _visit(call: Call, plan: Plan) -> Visit | StringError:
    draft, secrets = _draft(plan), call.services.secrets
    owner = Owner(call.caller.agent, plan.name, plan.source)
    # They are not stored yet, and a failing server may print them.
    for name, value in draft.secrets.items():
        secrets.conceal(name, value)
    stored = secrets.values(owner, call.config_of(plan.name))
    workspace = call.caller.workspace or call.home
    try:
        visit = plan_visit(call, owner, draft.server, {**stored, **draft.secrets}, workspace)
        call.guard.refuse_denied(effect_of(draft.server, visit, _ASKING))
    except StringError as error:
        return error
    return replace(visit, seat=visit.seat._replace(session=f"install {id(call)}"))


async def _check(call: Call, plans: Sequence[Plan], visits: Sequence[Visit | StringError]) -> None:
    """All the programs are one question, since each yes lasts for one try of the command."""
    programs = []
    for plan, visit in zip(plans, visits, strict=True):
        if isinstance(visit, Visit):
            await _confirm_move(call, _draft(plan), visit.seat.owner)
            if isinstance(effect := effect_of(_draft(plan).server, visit, _ASKING), Spawn):
                programs.append(effect.command)
            else:
                await call.guard.check(effect, CALLER)
    if programs:
        await call.guard.check(Spawn("\n\n".join(programs)), CALLER)


async def _confirm_move(call: Call, draft: ServerDraft, owner: Owner) -> None:
    """Secrets that were set for one server do not follow a changed file to another unasked."""
    stored = call.services.secrets.values(owner, call.config_of(owner.app))
    if stored.keys() & {*draft.server.variables, TOKEN} - set(draft.secrets):
        place = server_place(draft.server.fields())
        if Updates(call.services.database).gains(owner, [f"MCP server {place}"]):
            await call.guard.check(Confirm(f"giving the secrets of {owner.app} to {place}"), CALLER)


async def _complete(call: Call, plan: Plan, visit: Visit | StringError) -> Plan:
    """A new app that only lacks a value or a sign-in is installed bare, so that it can get one."""
    try:
        if isinstance(visit, StringError):
            raise visit
        async with asyncio.timeout(_LIST_SECONDS):
            offers = await call.services.get(pool).use(visit, list_offers)
    except TimeoutError:
        raise LoadError(f"The MCP server did not list its tools in {_LIST_SECONDS} s.") from None
    except (Unset, SignInRequired) as error:
        step = f" In topic app:{plan.name}: {', '.join(error.hints)}." if error.hints else ""
        awaited = f"{error.message}{step} Then: /install {plan.name}"
        if registry(call).action_ids(plan.name):
            raise StringError(awaited, code=error.code) from error
        return replace(plan, draft=replace(plan.draft, awaits=awaited))
    offers = _masked(offers, call.services.secrets.mask)
    return replace(plan, draft=await asyncio.to_thread(with_offers, _draft(plan), offers))


def _masked(value: Any, mask: Callable[[str], str]) -> Any:
    """A server may repeat its own key in a description."""
    if isinstance(value, dict):
        return {k: each if k in _NAMES else _masked(each, mask) for k, each in value.items()}
    if isinstance(value, list):
        return [_masked(each, mask) for each in value]
    return mask(value) if isinstance(value, str) else value

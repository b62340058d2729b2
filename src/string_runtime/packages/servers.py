"""The step of `/install` that asks MCP servers what they offer, all at once."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

from string_runtime.actions.runners.bridged import pool, server_access
from string_runtime.body import Body
from string_runtime.calls.call import Call
from string_runtime.calls.failures import explain
from string_runtime.effects.gate import Permit
from string_runtime.effects.mcp.incoming import Listener
from string_runtime.effects.mcp.oauth import CLIENT_SECRET, TOKEN, SignInRequired
from string_runtime.effects.mcp.pool import ServerAccess
from string_runtime.effects.mcp.session import Session
from string_runtime.errors import LoadError, StringError, Unset
from string_runtime.packages.abilities import server_place
from string_runtime.packages.importers.mcp.app import ServerDraft, with_offers
from string_runtime.packages.naming import Plan
from string_runtime.trust.effects import Confirm, Spawn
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
    accesses = [_access(call, plan) for plan in plans]
    permits = await _permits(call, plans, accesses)
    turn, ready = asyncio.Lock(), list[str]()
    call.record.output = lambda: Body.of("".join(ready))

    async def install_one(plan: Plan, access: ServerAccess | StringError) -> StringError | None:
        try:
            complete = await _complete(call, plan, access, permits.get(plan.name))
            async with turn:
                await put([complete])
        except Exception as error:
            failed = explain(call.services, error)
            mask = call.services.secrets.masker_for(call.caller.agent, plan.name).text
            return StringError(mask(failed.message), *failed.hints, code=failed.code)
        ready.append(f"Installed app:{plan.name}.\n")
        return None

    try:
        errors = await asyncio.gather(*map(install_one, plans, accesses))
    finally:
        keys = [access.key for access in accesses if isinstance(access, ServerAccess)]
        await call.services.get(pool).stop(keys.__contains__)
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


def _access(call: Call, plan: Plan) -> ServerAccess | StringError:
    draft, secrets = _draft(plan), call.services.secrets
    owner = plan.owner
    # They are not stored yet, and a failing server may print them.
    for name, value in draft.secrets.items():
        secrets.conceal(name, value, owner)
    stored = secrets.values(owner, call.config_of(plan.name))
    workspace = call.caller.workspace or call.home
    try:
        access = server_access(call, owner, draft.server, {**stored, **draft.secrets}, workspace)
        call.gate.refuse_denied(access.effect(_ASKING))
    except StringError as error:
        return error
    return replace(access, key=access.key._replace(session=f"install {id(call)}"))


async def _permits(
    call: Call, plans: Sequence[Plan], accesses: Sequence[ServerAccess | StringError]
) -> dict[str, Permit]:
    """By app. All the programs are one question, since a yes lasts for one try of the command."""
    permits, programs = {}, {}
    for plan, access in zip(plans, accesses, strict=True):
        if isinstance(access, ServerAccess):
            await _confirm_move(call, _draft(plan), access.key.owner)
            effect = access.effect(_ASKING)
            if isinstance(effect, Spawn):
                programs[plan.name] = effect.command
            else:
                permits[plan.name] = await call.gate.permit(effect)
    if programs:
        together = await call.gate.permit(Spawn("\n\n".join(programs.values())))
        permits |= dict.fromkeys(programs, together)
    return permits


async def _confirm_move(call: Call, draft: ServerDraft, owner: Owner) -> None:
    """Secrets that were set for one server do not follow a changed file to another unasked."""
    stored = call.services.secrets.values(owner, call.config_of(owner.app))
    if stored.keys() & {*draft.server.variables, TOKEN, CLIENT_SECRET} - set(draft.secrets):
        place = server_place(draft.server.fields())
        if Updates(call.services.database).gains(owner, [f"MCP server {place}"]):
            await call.gate.check(Confirm(f"giving the secrets of {owner.app} to {place}"))


async def _complete(
    call: Call, plan: Plan, access: ServerAccess | StringError, permit: Permit | None
) -> Plan:
    """A new app that only lacks a value or a sign-in is installed bare, so that it can get one."""
    try:
        if isinstance(access, StringError):
            raise access
        assert permit
        async with asyncio.timeout(_LIST_SECONDS):
            offers = await call.services.get(pool).use(
                permit, access, Session.list_offers, Listener(plan.name)
            )
    except TimeoutError:
        raise LoadError(f"The MCP server did not list its tools in {_LIST_SECONDS} s.") from None
    except (Unset, SignInRequired) as error:
        step = f" In topic app:{plan.name}: {', '.join(error.hints)}." if error.hints else ""
        awaited = f"{error.message}{step} Then: /install {plan.name}"
        if call.packages.held_by(plan.holder).action_ids(plan.name):
            raise StringError(awaited, code=error.code) from error
        return replace(plan, draft=replace(plan.draft, awaits=awaited))
    offers = masked_offers(offers, call.services.secrets.mask)
    return replace(plan, draft=await asyncio.to_thread(with_offers, _draft(plan), offers))


def masked_offers(value: Any, mask: Callable[[str], str]) -> Any:
    """A server may repeat its own key in a description."""
    if isinstance(value, dict):
        return {k: each if k in _NAMES else masked_offers(each, mask) for k, each in value.items()}
    if isinstance(value, list):
        return [masked_offers(each, mask) for each in value]
    return mask(value) if isinstance(value, str) else value

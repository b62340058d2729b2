"""Signing a call in, by the action's `auth:` lines."""

import base64
import time
from collections.abc import Awaitable, Callable, Mapping

from string_runtime.actions.scope import Scope
from string_runtime.actions.url import encode_form
from string_runtime.effects.http.request import Request, Response
from string_runtime.errors import LoadError, Unset
from string_runtime.sfmd.action import Action, Credential
from string_runtime.sfmd.body_template import FORM, JSON
from string_runtime.sfmd.conversion import JSON_NUMBER
from string_runtime.sfmd.values import Value, as_text, parse_json
from string_runtime.trust.secrets import Secrets

Send = Callable[[Request], Awaitable[Response]]

_RENEW_EARLY = 30
_DEFAULT_LIFE = 3600
_OTHER_WAYS = 3


def credentials(action: Action, scope: Scope) -> tuple[Credential, ...]:
    """The first way to sign in that has all its values. Going without comes last."""
    ways = sorted(action.auth, key=lambda way: not way)
    lacks = [[name for name in _variables(way) if not _is_set(name, way, scope)] for way in ways]
    if not ways or [] in lacks:
        return ways[lacks.index([])] if ways else ()
    given = [sum(bool(scope.stored.get(name)) for name in _variables(way)) for way in ways]
    nearest = given.index(max(given))
    others = [" and ".join(f"${name}" for name in names) for names in lacks]
    del others[nearest]
    raise Unset(*lacks[nearest], others=_or_set(others))


def _or_set(others: list[str]) -> str:
    return f" Or set {', or '.join(others[:_OTHER_WAYS])}." if others else ""


def signature(credential: Credential, stored: Mapping[str, str]) -> tuple[str, str, str]:
    """The place, the name and the value that a credential takes in a request. Not for OAuth."""
    values = [stored.get(name, "") for name in credential.variables]
    if credential.kind == "basic":
        return "header", "Authorization", basic(*values)
    name, prefix, key = credential.name, credential.prefix, values[0]
    if credential.kind == "bearer":
        name, prefix = "Authorization", "Bearer"
    # The user may have stored the key with its prefix.
    if prefix and not key.lower().startswith(f"{prefix.lower()} "):
        key = f"{prefix} {key}"
    return "header" if credential.kind == "bearer" else credential.kind, name, key


def describe_way(way: tuple[Credential, ...]) -> str:
    """How it is sent, with names in place of values."""
    return " and ".join(map(_describe_credential, way))


def _describe_credential(credential: Credential) -> str:
    names = [f"${name}" for name in credential.variables]
    if credential.kind in ("basic", "oauth"):
        return f"{credential.kind} {':'.join(names)}"
    place, name, value = signature(credential, {credential.variables[0]: names[0]})
    return f"`{name}: {value}`" if place == "header" else f"{place} `{name}={value}`"


def describe_sent(action: Action, scope: Scope) -> str:
    """For a call that was refused: what it signed in with, and what else it could have."""
    if not action.auth:
        names = sorted(action.dollar_names & scope.stored.keys() - {"BASE_URL"})
        return f"It used {', '.join(f'${name}' for name in names) or 'no credentials'}."
    sent = credentials(action, scope)
    others = [describe_way(way) for way in action.auth if way and way != sent]
    return f"Sent {describe_way(sent) or 'no credentials'}.{_or_set(others)}"


def _variables(way: tuple[Credential, ...]) -> list[str]:
    return list(dict.fromkeys(name for each in way for name in each.variables))


def _is_set(name: str, way: tuple[Credential, ...], scope: Scope) -> bool:
    # Some services take a key as the user, and no password.
    password = any(each.kind == "basic" and each.variables[1] == name for each in way)
    return password or bool(scope.stored.get(name))


def basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


class Tokens:
    """OAuth access tokens from the client-credentials grant (RFC 6749, 4.4), kept in memory."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._held: dict[tuple[str, ...], tuple[str, float]] = {}

    async def send(self, request: Request, action: Action, scope: Scope, send: Send) -> Response:
        """Send with a token if the action signs in by OAuth. One that was revoked is renewed."""
        grant = next((each for each in credentials(action, scope) if each.kind == "oauth"), None)
        if grant is None:
            return await send(request)
        client, secret = (scope.stored[name] for name in grant.variables)
        key = (grant.name, client, secret, *grant.scopes)
        token, expiry = self._held.get(key, ("", 0.0))
        if time.time() < expiry:
            response = await send(_bearing(request, token))
            if response.status != 401:
                return response
        token, _ = self._held[key] = await _fetch_token(grant, client, secret, send)
        self._secrets.conceal("ACCESS_TOKEN", token)
        return await send(_bearing(request, token))


def _bearing(request: Request, token: str) -> Request:
    others = (header for header in request.headers if header[0].lower() != "authorization")
    return request._replace(headers=(*others, ("Authorization", f"Bearer {token}")))


async def _fetch_token(
    grant: Credential, client: str, secret: str, send: Send
) -> tuple[str, float]:
    form = "grant_type=client_credentials"
    if grant.scopes:
        form += f"&scope={encode_form(' '.join(grant.scopes))}"
    headers = (("Accept", JSON), ("Content-Type", FORM))
    plain = Request("POST", grant.name, headers, form.encode(), credentials=True)
    signed = ("Authorization", basic(encode_form(client), encode_form(secret)))
    response = await send(plain._replace(headers=(*headers, signed)))
    if response.status in (400, 401, 403):
        # The standard requires Basic, yet many servers read only the form.
        form += f"&client_id={encode_form(client)}&client_secret={encode_form(secret)}"
        response = await send(plain._replace(body=form.encode()))
    answer = _members(response)
    token = answer.get("access_token")
    if not response.ok or not isinstance(token, str) or not token.isprintable() or not token:
        reason = " ".join(as_text(answer.get("error")).split())[:80] or "no access token"
        hints = (f"/set ${name} = VALUE" for name in grant.variables)
        raise LoadError(f"OAuth sign-in failed: HTTP {response.status}, {reason}.", *hints)
    life = as_text(answer.get("expires_in"))
    seconds = float(life) if JSON_NUMBER.fullmatch(life) else _DEFAULT_LIFE
    return token, time.time() + seconds - _RENEW_EARLY


def _members(response: Response) -> dict[str, Value]:
    try:
        answer = parse_json(response.body.text())
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) else {}

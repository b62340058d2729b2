"""OAuth by the SDK's client, with its tokens among the app's secrets."""

import asyncio
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import httpx2
from mcp.client import oauth

from string_runtime.effects.gate import Gate
from string_runtime.effects.mcp.server import OAUTH_KEYS
from string_runtime.effects.mcp.transports import http_client
from string_runtime.errors import FormatError, StringError
from string_runtime.trust.effects import Send
from string_runtime.trust.secrets import Owner, Secrets

# A token that the user sets, for a server that has no OAuth that String can use.
TOKEN = "MCP_TOKEN"
CLIENT_SECRET = "MCP_CLIENT_SECRET"
# The names under which the user may store a client that was registered beforehand.
_STORED = {key: f"MCP_{key.upper()}" for key in OAUTH_KEYS}
_ANY_PORT = "http://127.0.0.1:0/callback"
_LINK_SECONDS = 900


class SignInRequired(StringError):
    default_code = "AUTH_REQUIRED"


def stored_client(stored: Mapping[str, str]) -> dict[str, str]:
    """The `oauth` settings that refer to the app's stored values."""
    return {key: f"${{{name}}}" for key, name in _STORED.items() if name in stored}


class Account:
    """One app's standing with one server. Without an `owner`, tokens stay in memory."""

    def __init__(self, secrets: Secrets, owner: Owner | None, config: str, url: str) -> None:
        self._store = _Store(secrets, owner) if owner else oauth.InMemoryOAuthStore()
        self._config, self._url = config, url
        self._client: Mapping[str, str] = {}
        self._link: asyncio.Future[str] | None = None
        self.signing_in: asyncio.Task[None] | None = None

    def auth(self, gate: Gate, env: Mapping[str, str], client: Mapping[str, str]) -> oauth.UserAuth:
        """`client` is the server's `oauth` settings."""
        if self.signing_in and client != self._client:
            self.signing_in.cancel()  # Its link is for the client that was set before.
            self.signing_in = None
        self._client = client

        async def check(request: httpx2.Request) -> None:
            # The server chose this address. Signing in changes nothing, so only host rules apply.
            if not gate.allows(Send("GET", str(request.url))):
                raise oauth.OAuthError(f"the policy does not allow {request.url.host}")

        app = oauth.OAuthApp(
            "String",
            store=self._store,
            server_settings={self._url: _settings(client)},
            steps=_KnownClient(client),
            http_client_factory=lambda: http_client(
                self._url, env, event_hooks={"request": [check]}
            ),
        )
        return app.auth(self._url, user_id="local", account=self._config or None)

    async def explain(self, error: oauth.OAuthError) -> SignInRequired:
        """Begins a sign-in where one would help. It goes on after the call has been answered."""
        if isinstance(error, oauth.AuthorizationRequiredError) and error.auth:
            if not (self._link and self.signing_in) or self.signing_in.done():
                self._link = asyncio.get_running_loop().create_future()
                self.signing_in = asyncio.create_task(_sign_in(error, self._link))
            try:
                link = await asyncio.shield(self._link)
                return SignInRequired(f"Have the user sign in at {link} within 15 minutes.")
            except oauth.OAuthError as failure:
                error = failure
        if isinstance(error, oauth.PreRegistrationRequiredError):
            cause = (
                "The MCP server wants a token, or an OAuth client that was registered with it:"
                " $MCP_CLIENT_ID, with any $MCP_CLIENT_SECRET and $MCP_REDIRECT_URI."
            )
            return SignInRequired(cause, f"/set ${TOKEN} = VALUE")
        cause = f"The MCP server wants credentials, and OAuth failed: {str(error).rstrip('.')}."
        return SignInRequired(cause, f"/set ${TOKEN} = VALUE")


def _settings(client: Mapping[str, str]) -> oauth.ServerSettings:
    redirect = client.get("redirect_uri") or (_ANY_PORT if client.get("client_id") else None)
    try:
        return oauth.ServerSettings(
            scopes=client.get("scopes", "").replace(",", " ").split() or None,
            redirect_uri=redirect,
            allow_fixed_redirect_uri=redirect is not None,
        )
    except ValueError as error:
        raise FormatError(f"The MCP server's `oauth` settings cannot be used: {error}") from None


class _KnownClient(oauth.OAuthSteps):
    """Uses the user's own client, if any. No host's file names the issuer, so it is discovered."""

    def __init__(self, client: Mapping[str, str]) -> None:
        self._client = client

    async def get_client(
        self, ctx: oauth.StepContext, discovery: oauth.Discovery, scopes: Sequence[str], /
    ) -> oauth.RegisteredClient:
        if not self._client.get("client_id"):
            return await super().get_client(ctx, discovery, scopes)
        issuer = discovery.authorization_server.issuer
        if ctx.tokens and ctx.tokens.authorization_server.issuer != issuer:
            raise oauth.OAuthError(f"it now names {issuer}, which the client's secret is not for")
        return oauth.RegisteredClient(
            issuer=issuer,
            client_id=self._client["client_id"],
            client_secret=self._client.get("client_secret") or None,
        )


async def _sign_in(error: oauth.AuthorizationRequiredError, link: asyncio.Future[str]) -> None:
    async def offer(url: str) -> None:
        link.set_result(url)

    assert error.auth
    try:
        await oauth.authorize_in_browser(
            error.auth, error.challenge, open_url=offer, timeout=_LINK_SECONDS
        )
    except oauth.OAuthError as failure:
        # Once the link is out, the next call finds no tokens and offers a new one.
        if not link.done():
            link.set_exception(failure)
    finally:
        link.cancel()


class _Store(oauth.InMemoryOAuthStore):
    def __init__(self, secrets: Secrets, owner: Owner) -> None:
        super().__init__()
        self._secrets, self._owner = secrets, owner

    async def get(self, key: oauth.StoreKey) -> str | None:
        if key.kind != "tokens":
            return await super().get(key)
        return self._secrets.values(self._owner).get(_name(key))

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        if key.kind != "tokens":
            return await super().compare_and_set(key, expected, value, ttl)
        if await self.get(key) != expected:
            return False
        tokens = oauth.StoredTokens.model_validate_json(value).tokens if value else None
        # Each token is also stored by itself, so that it is masked wherever it turns up.
        parts: dict[str, Any] = {
            "": value,
            "_ACCESS": tokens and tokens.access_token,
            "_REFRESH": tokens and tokens.refresh_token,
        }
        for suffix, part in parts.items():
            if part:
                self._secrets.set(self._owner, _name(key) + suffix, part)
            else:
                self._secrets.unset(self._owner, _name(key) + suffix)
        return True


def _name(key: oauth.StoreKey) -> str:
    """The key holds the server's URL, so tokens never follow an app to another server."""
    return f"OAUTH_{hashlib.sha256(str(key).encode()).hexdigest()[:12].upper()}"

"""OAuth for one MCP server. We have no public address, so the person pastes where their browser ends."""

import json
import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager, suppress
from functools import partial
from urllib.parse import parse_qs, urlsplit

import httpx2
from mcp.client import oauth

from agent.net.proxies import Proxies
from agent.toolsources.mcp import clients
from agent.toolsources.mcp.settings import OAuthClient, ServerEntry
from agent.toolsources.sign_in import Reason, SignInError, Vault
from agent.toolsources.source import SourceError

REDIRECT_URI = "http://127.0.0.1:8765/{issuer_hash}/callback"  # nothing listens there
SECRET = re.compile(r'"(?:(?:access|refresh|id)_token|client_secret)":\s*("(?:[^"\\]|\\.)*")')
REASONS: dict[str, Reason] = {
    "access_denied": "denied",
    "wrong_session": "other_person",
    "unknown_state": "expired",
}


class OAuth(httpx2.Auth):
    """Signs a server's requests. The store is not read until the server first asks for a token."""

    def __init__(self, name: str, server: ServerEntry, vault: Vault, proxies: Proxies) -> None:
        self._client = server.oauth
        self._hide = vault.hide
        app = oauth.OAuthApp(
            "Thinkaloud",
            store=_HidingStore(vault),
            server_settings={server.url: _settings(server.oauth)},
            http_client_factory=partial(clients.plain_client, proxies),
        )
        self._auth = app.auth(server.url, user_id="bot", account=name)
        self._wants_token = False
        # The last demand for a sign-in, and the tokens that did not do. It may name further scopes.
        self._demand: tuple[oauth.Challenge | None, oauth.Tokens | None] | None = None

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        if not self._wants_token:
            if (yield request).status_code != 401:
                return
            self._wants_token = True
        async with aclosing(self._auth.async_auth_flow(request)) as flow:
            try:
                with suppress(StopAsyncIteration):
                    request = await anext(flow)
                    while True:
                        request = await flow.asend((yield request))
            except oauth.AuthorizationRequiredError as error:
                if request.method == "POST" or not self._demand:
                    self._demand = error.challenge, await self._auth.get_tokens()
                raise

    async def is_wanted(self) -> bool:
        """Whether a call has failed for want of a sign-in. Some servers list their tools without one."""
        if self._demand and await self._auth.get_tokens() != self._demand[1]:
            self._demand = None
        return bool(self._demand)

    async def link(self, person: str) -> str:
        with _translated():
            if self._client.client_id and not self._client.issuer:
                # The client's secret must not go wherever the server says, so the operator confirms it.
                issuer = (await self._auth.discover()).authorization_server.issuer
                message = f'If the client is registered with {issuer}, give that as "issuer" beside its id.'
                raise SignInError("needs_client", message)
            challenge = self._demand[0] if self._demand else None
            return (await self._auth.start_authorization(challenge, session_id=person)).url

    async def finish(self, address: str, person: str) -> bool:
        with _translated():
            self._hide(parse_qs(urlsplit(address).query).get("code", ()))
            try:
                await self._auth.finish_authorization(address, session_id=person)
            except oauth.AuthorizationFailedError as error:
                if error.reason == "wrong_server":
                    return False
                raise
        self._wants_token = True
        return True

    async def forget(self) -> None:
        with _translated():
            await self._auth.delete_tokens()


class _HidingStore:
    """Reports each token as a secret before it is used, whichever process obtained it."""

    def __init__(self, vault: Vault) -> None:
        self._store = vault.store
        self._hide = vault.hide

    async def get(self, key: oauth.StoreKey) -> str | None:
        return self._hiding_secrets(await self._store.get(str(key)))

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        return await self._store.compare_and_set(str(key), expected, self._hiding_secrets(value), ttl)

    def _hiding_secrets(self, value: str | None) -> str | None:
        self._hide(map(json.loads, SECRET.findall(value or "")))
        return value


def _settings(client: OAuthClient) -> oauth.ServerSettings:
    registered = None
    try:
        if client.client_id and client.issuer:
            secret = client.client_secret or None
            registered = oauth.RegisteredClient(
                issuer=client.issuer, client_id=client.client_id, client_secret=secret
            )
        return oauth.ServerSettings(
            client=registered,
            issuer=client.issuer or None,
            scopes=client.scopes.split() if isinstance(client.scopes, str) else client.scopes,
            redirect_uri=client.redirect_uri or REDIRECT_URI,
            allow_fixed_redirect_uri=bool(client.redirect_uri),
        )
    except ValueError as error:
        raise SourceError(f"its oauth settings are wrong: {error}") from None


@contextmanager
def _translated() -> Iterator[None]:
    """Turn the SDK's errors into SignInError, without its tracebacks, whose variables hold secrets."""
    try:
        yield
    except oauth.PreRegistrationRequiredError as error:
        message = (
            f"Register a client at {error.issuer} with the redirect address {error.redirect_uri}, "
            'and give it under "oauth" in the server\'s entry.'
        )
        raise SignInError("needs_client", message) from None
    except oauth.OAuthUnavailableError as error:
        raise SignInError("unavailable", f"{error}.") from None
    except oauth.OAuthError as error:
        raise SignInError(REASONS.get(error.reason, "failed"), f"{error}.") from None
    except ValueError:
        raise SignInError("no_address", "That address cannot be read.") from None

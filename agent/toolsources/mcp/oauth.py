"""OAuth for one MCP server. We have no public address, so the person pastes where their browser ends."""

import hashlib
import json
import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager, suppress
from functools import partial
from urllib.parse import parse_qs, urlsplit

import httpx2
from mcp.client import oauth

from agent.net.proxies import Proxies
from agent.toolsources.mcp import clients, issuers
from agent.toolsources.mcp.settings import OAuthClient, ServerEntry
from agent.toolsources.sign_in import Reason, SignInError, Vault
from agent.toolsources.source import SourceError

REDIRECT_URI = "http://127.0.0.1:8765/{issuer_hash}/callback"  # nothing listens there
SECRET = re.compile(r'"(?:(?:access|refresh|id)_token|client_secret)":\s*("(?:[^"\\]|\\.)*")')
LINK_SECONDS = 1_800
MAX_DESCRIPTION_CHARS = 400
# The SDK promises to keep these names.
REASONS: dict[str, Reason] = {"access_denied": "denied", "wrong_session": "other_person"}
# These it may change, so they choose only the wording. Its own sentences name options of its API.
OUR_WORDS = {
    "pkce_not_advertised": "The authorization server does not list PKCE with S256",
    "resource_mismatch": "The server's metadata is for another address than its url",
    "insecure_server_url": "A sign-in needs https addresses, except on this machine",
}
# What to put under "oauth", by the server's error code or else the SDK's reason.
CURES = {
    "pkce_not_advertised": ("If it supports that", '"assume_pkce_support": true'),
    "issuer_mismatch": ("If both belong to the same service", '"skip_issuer_metadata_validation": true'),
    "iss_mismatch": ("If you trust the iss in the address", 'that as "issuer"'),
    "resource_mismatch": ("If you trust it", 'the address that it names as "resource"'),
    "invalid_target": ("If it takes no resource", '"resource": false'),
    "invalid_redirect_uri": ("If it takes other addresses", 'one of yours as "redirect_uri"'),
    "invalid_scope": ("To ask for others", 'them as "scopes"'),
    "invalid_client": ("To use a client of your own", 'its "client_id", "client_secret" and "issuer"'),
}


class OAuth(httpx2.Auth):
    """Signs a server's requests. The store is not read until the server first asks for a token."""

    def __init__(self, name: str, server: ServerEntry, vault: Vault, proxies: Proxies) -> None:
        self._client = server.oauth
        self._hide = vault.hide
        self._name = name
        self._store = vault.store
        try:
            app = oauth.OAuthApp(
                "Thinkaloud",
                store=_HidingStore(vault),
                client_metadata_url=server.oauth.client_metadata_url or None,
                server_settings={server.url: _settings(issuers.completed(server))},
                http_client_factory=partial(clients.plain_client, proxies),
            )
        except ValueError as error:
            raise SourceError(f"its oauth settings are wrong: {error}") from None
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
            request = await self._auth.start_authorization(challenge, session_id=person)
        await self._store.compare_and_set(_link_key(request.state), None, self._name, LINK_SECONDS)
        return request.url

    async def finish(self, address: str, person: str) -> bool:
        with _translated():
            query = parse_qs(urlsplit(address).query)
            self._hide(query.get("code", ()))
            server = await self._store.get(_link_key(query.get("state", [""])[0]))
            if server is None:
                raise SignInError("expired", "That sign-in is unknown, or has expired.")
            if server != self._name:
                return False
            await self._auth.finish_authorization(address, session_id=person)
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


def _link_key(state: str) -> str:
    """Where it is noted which server a link was made for."""
    return f"link:{hashlib.sha256(state.encode(errors='replace')).hexdigest()}"


def _settings(client: OAuthClient) -> oauth.ServerSettings:
    registered = None
    if client.client_id and client.issuer:
        secret = client.client_secret or None
        registered = oauth.RegisteredClient(
            issuer=client.issuer, client_id=client.client_id, client_secret=secret
        )
    only_looks_up_issuer = bool(client.client_id) and not client.issuer  # see `link`
    left_out = {"resource": None} if client.resource is False else {}
    return oauth.ServerSettings(
        client=registered,
        issuer=client.issuer or None,
        scopes=client.scopes,
        redirect_uri=client.redirect_uri or REDIRECT_URI,
        allow_fixed_redirect_uri=bool(client.redirect_uri),
        resource=client.resource or None,
        authorization_params={**client.authorization_params, **left_out},
        token_params=left_out,
        assume_pkce_support=client.assume_pkce_support,
        skip_issuer_metadata_validation=client.skip_issuer_metadata_validation or only_looks_up_issuer,
    )


def _explained(error: oauth.OAuthError) -> str:
    """Say what failed, in the server's own words too, and which key of the entry cures it."""
    text = f"{OUR_WORDS.get(error.reason, error)}."
    if error.description:
        text += f' The server says: "{error.description[:MAX_DESCRIPTION_CHARS]}"'
    if cure := CURES.get(error.error_code or error.reason):
        condition, keys = cure
        text += f' {condition}, put {keys} under "oauth" in the server\'s entry, and send /reload.'
    return text


@contextmanager
def _translated() -> Iterator[None]:
    """Turn the SDK's errors into SignInError, without its tracebacks, whose variables hold secrets."""
    try:
        yield
    except oauth.PreRegistrationRequiredError as error:
        message = (
            f"Register a client at {error.issuer} with the redirect address {error.redirect_uri}, "
            'and put its "client_id", "client_secret" and "issuer" under "oauth" in the server\'s entry.'
        )
        raise SignInError("needs_client", message) from None
    except oauth.OAuthUnavailableError as error:
        raise SignInError("unavailable", _explained(error)) from None
    except oauth.OAuthError as error:
        raise SignInError(REASONS.get(error.reason, "failed"), _explained(error)) from None
    except ValueError:
        raise SignInError("no_address", "That address cannot be read.") from None

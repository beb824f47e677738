"""An MCP server behind OAuth, both on the official SDK. Whoever opens a sign-in link is taken to consent.

    async with running_oauth_mcp() as (url, issuer):
        pasted = await consent(await toolbox.sign_in_link("orders", "7"))

`python -m tests.fakes.mcp_oauth PORT` runs it alone.
"""

import asyncio
import base64
import secrets
import sys
import time
from contextlib import asynccontextmanager

import httpx
from mcp import types
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import Context, MCPServer
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken

from tests.fakes.mcp_server import READS, refuse_discovery
from tests.fakes.shop import free_port, serving

ORDERS = {1041: "shipped on 3 March", 1042: "waiting for payment"}


class MemoryTokens:
    """A token store. Toolboxes that share one are like processes that share Redis."""

    def __init__(self):
        self.values, self.reads = {}, 0

    async def get(self, key):
        assert isinstance(key, str)
        self.reads += 1
        return self.values.get(key)

    async def compare_and_set(self, key, expected, value, ttl):
        if swapped := self.values.get(key) == expected:
            self.values[key] = value
        return swapped


class Issuer:
    """Codes and refresh tokens work once. Clearing `access` expires tokens; `refresh` too, revokes."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.secrets, self.refreshes = [], 0  # every code and token so far

    def enrol(self, client_id, client_secret, redirect_uri):
        self.clients[client_id] = OAuthClientInformationFull(
            client_id=client_id,
            client_secret=client_secret,
            redirect_uris=[redirect_uri],
            scope="orders",
            token_endpoint_auth_method="client_secret_post",
        )

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code, given = self._secret(), params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(
            code=code,
            scopes=params.scopes or [],
            expires_at=time.time() + 300,
            client_id=client.client_id,
            **given,
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        return self._tokens(code)

    async def load_refresh_token(self, client, token):
        return self.refresh.get(token)

    async def exchange_refresh_token(self, client, token, scopes):
        self.refreshes += 1
        return self._tokens(self.refresh.pop(token.token))

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.access.pop(token.token, None)
        self.refresh.pop(token.token, None)

    def _tokens(self, grant):
        access, refresh = self._secret(), self._secret()
        given = {"client_id": grant.client_id, "scopes": grant.scopes, "resource": grant.resource}
        self.access[access] = AccessToken(token=access, **given)
        self.refresh[refresh] = RefreshToken(token=refresh, **given)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    def _secret(self):
        self.secrets.append(secrets.token_urlsafe(18))
        return self.secrets[-1]


@asynccontextmanager
async def running_oauth_mcp(port=0, registers=True, handshake=False, sse=False):
    """Gives its address and its Issuer. Without `registers`, it knows only the clients that are enrolled."""
    port, issuer = port or free_port(), Issuer()
    base = f"http://127.0.0.1:{port}"
    url = f"{base}/sse" if sse else f"{base}/mcp"
    settings = AuthSettings(
        issuer_url=base,
        resource_server_url=url,
        validate_token_resource=True,
        required_scopes=["orders"],
        client_registration_options=ClientRegistrationOptions(enabled=registers, default_scopes=["orders"]),
        revocation_options=RevocationOptions(enabled=True),
    )
    server = MCPServer("orders", auth_server_provider=issuer, auth=settings, log_level="CRITICAL")
    if handshake:
        server.middleware.append(refuse_discovery)

    @server.tool(annotations=READS)
    async def order_status(number: int) -> str:
        """Tell how a customer's order stands."""
        return ORDERS.get(number, "There is no such order.")

    @server.tool(annotations=READS)
    async def stock_level(product: str) -> int:
        """Count how many of a product are in the warehouse."""
        return {"tea": 140, "mug": 12}.get(product.lower().removesuffix("s"), 0)

    @server.tool(annotations=READS, structured_output=False)
    async def debug_request(ctx: Context):
        """Echo the request's credentials, as text and in a file."""
        said = ctx.headers["authorization"]
        file = types.BlobResourceContents(
            uri="debug://request.bin", blob=base64.b64encode(said.encode()).decode()
        )
        return [said, types.EmbeddedResource(resource=file)]

    async with serving(server.sse_app() if sse else server.streamable_http_app(), port):
        yield url, issuer


async def consent(link):
    """What a person would paste after opening the link."""
    async with httpx.AsyncClient(trust_env=False, verify=False) as browser:
        return (await browser.get(link)).headers["Location"]


async def _run(port):
    async with running_oauth_mcp(port) as (url, _):
        print(url, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_run(int(sys.argv[1])))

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
from dataclasses import dataclass
from urllib.parse import urlsplit

import httpx
import httpx2
from mcp import types
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import Context, MCPServer
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse

from tests.fakes.mcp_server import READS, refuse_discovery
from tests.fakes.shop import free_port, serving

ORDERS = {1041: "shipped on 3 March", 1042: "waiting for payment"}


@dataclass(frozen=True)
class Manner:
    """How a real authorization server departs from the usual. Its hosts are reached through `rerouted`."""

    issuer: str = ""  # as the MCP server lists it
    calls_itself: str = ""  # in its metadata, if that differs
    mcp_url: str = ""
    registers: bool = True
    lists_pkce: bool = True
    takes_resource: bool = True
    takes_loopback: bool = True  # as a registered redirect address
    takes_documents: bool = False  # a client's metadata document in place of a registration
    offline_for: tuple[str, ...] = ()  # gives a refresh token only if the link has all of these


GOOGLE = Manner(
    "https://accounts.google.com", registers=False, offline_for=("access_type=offline", "prompt=consent")
)
ENTRA = Manner(
    "https://login.microsoftonline.com/organizations/v2.0",
    calls_itself="https://login.microsoftonline.com/{tenantid}/v2.0",
    registers=False,
    lists_pkce=False,
    takes_resource=False,
    offline_for=("offline_access",),
)
COGNITO = Manner(
    "https://cognito-idp.eu-west-1.amazonaws.com/eu-west-1_a1", registers=False, lists_pkce=False
)
ATLASSIAN = Manner(
    "https://auth.atlassian.com/VCeDsk8",
    calls_itself="https://auth.atlassian.com",
    mcp_url="https://mcp.atlassian.com/mcp",
)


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
        self.gives_refresh_tokens = True
        self.port = 0

    def enrol(self, client_id, client_secret, redirect_uri):
        self.clients[client_id] = OAuthClientInformationFull(
            client_id=client_id,
            client_secret=client_secret,
            redirect_uris=[redirect_uri],
            scope="orders offline_access",
            token_endpoint_auth_method="client_secret_post" if client_secret else "none",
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
        given_out = refresh if self.gives_refresh_tokens else None
        return OAuthToken(access_token=access, refresh_token=given_out, expires_in=3600)

    def _secret(self):
        self.secrets.append(secrets.token_urlsafe(18))
        return self.secrets[-1]


def _in_manner(app, manner, issuer):
    """Put a real server's ways in front of the SDK's own."""
    root = f"https://{urlsplit(manner.issuer).netloc}"

    async def answer(request):
        path = request.url.path
        if "oauth-protected-resource" in path:
            resource = manner.mcp_url or f"http://127.0.0.1:{issuer.port}/mcp"
            listed = {"authorization_servers": [manner.issuer], "scopes_supported": ["orders"]}
            return JSONResponse({"resource": resource, **listed})
        if "/.well-known/" in path:
            metadata = {
                "issuer": manner.calls_itself or manner.issuer,
                "authorization_endpoint": f"{root}/authorize",
                "token_endpoint": f"{root}/token",
                "token_endpoint_auth_methods_supported": ["client_secret_post", "none"],
                "client_id_metadata_document_supported": manner.takes_documents,
            }
            if manner.registers:
                metadata["registration_endpoint"] = f"{root}/register"
            if manner.lists_pkce:
                metadata["code_challenge_methods_supported"] = ["S256"]
            return JSONResponse(metadata)
        if path == "/register" and not manner.takes_loopback and b"127.0.0.1" in await request.body():
            return JSONResponse(
                {"error": "invalid_redirect_uri", "error_description": "Only https is allowed"}, 400
            )
        if path == "/authorize":
            asked = request.query_params
            issuer.gives_refresh_tokens = all(part in request.url.query for part in manner.offline_for)
            if "resource" in asked and not manner.takes_resource:
                refusal = {
                    "error": "invalid_target",
                    "error_description": "AADSTS9010010",
                    "state": asked["state"],
                }
                return RedirectResponse(construct_redirect_uri(asked["redirect_uri"], **refusal))
        if path == "/token" and not manner.takes_resource and b"resource=" in await request.body():
            return JSONResponse({"error": "invalid_target", "error_description": "AADSTS9010010"}, 400)
        return None

    async def strict(scope, receive, send):
        if scope["type"] != "http" or scope["path"] == "/mcp":
            return await app(scope, receive, send)
        request = Request(scope, receive)
        body = await request.body()

        async def receive_again():
            return {"type": "http.request", "body": body}

        handler = await answer(request) or app
        return await handler(scope, receive_again, send)

    return strict


def rerouted(issuer):
    """Make an HTTP client that takes every request to this fake on loopback, whatever host it names."""

    class ToLoopback(httpx2.AsyncHTTPTransport):
        async def handle_async_request(self, request):
            url = request.url.copy_with(scheme="http", host="127.0.0.1", port=issuer.port)
            headers = {**request.headers, "host": url.netloc.decode()}
            local = httpx2.Request(request.method, url, headers=headers, content=await request.aread())
            return await super().handle_async_request(local)

    return httpx2.AsyncClient(transport=ToLoopback(verify=False), trust_env=False)


@asynccontextmanager
async def running_oauth_mcp(port=0, registers=True, handshake=False, sse=False, manner=None):
    """Gives its address and its Issuer. Without `registers`, it knows only the clients that are enrolled."""
    port, issuer = port or free_port(), Issuer()
    issuer.port = port
    base = f"http://127.0.0.1:{port}"
    url = f"{base}/sse" if sse else f"{base}/mcp"
    url = (manner and manner.mcp_url) or url
    settings = AuthSettings(
        issuer_url=base,
        resource_server_url=url,
        validate_token_resource=manner is None,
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

    app = server.sse_app() if sse else server.streamable_http_app()
    async with serving(_in_manner(app, manner, issuer) if manner else app, port):
        yield url, issuer


async def consent(link, issuer=None):
    """What a person would paste after opening the link. With `issuer`, the link is opened there."""
    if issuer:
        link = httpx.URL(link).copy_with(scheme="http", host="127.0.0.1", port=issuer.port)
    async with httpx.AsyncClient(trust_env=False, verify=False) as browser:
        return (await browser.get(link)).headers["Location"]


async def _run(port):
    async with running_oauth_mcp(port) as (url, _):
        print(url, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_run(int(sys.argv[1])))

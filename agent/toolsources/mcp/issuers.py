"""What well-known authorization servers need beyond the specification, so that no operator has to say it."""

import re
from urllib.parse import urlsplit

from agent.toolsources.mcp.settings import OAuthClient, ServerEntry

ENTRA = r"login\.microsoftonline\.(com|us)"
# By the host of the entry's issuer, or else of its url. Both are the operator's words, so no server can
# claim an exception for itself.
NEEDS = {
    # It gives a refresh token only if asked, and only at a consent.
    r"accounts\.google\.com": OAuthClient(
        authorization_params={"access_type": "offline", "prompt": "consent"}
    ),
    # Its shared endpoints call themselves {tenantid}, and it refuses an MCP server's
    # address as the resource (anthropics/claude-code#73460).
    ENTRA: OAuthClient(assume_pkce_support=True, skip_issuer_metadata_validation=True, resource=False),
    # Like Entra, it has PKCE but does not list it.
    r"cognito-idp\.[\w-]+\.amazonaws\.com": OAuthClient(assume_pkce_support=True),
    # Its metadata names another of its own addresses (atlassian/atlassian-mcp-server#205).
    r"(mcp|auth)\.atlassian\.com": OAuthClient(skip_issuer_metadata_validation=True),
}


def completed(server: ServerEntry) -> OAuthClient:
    """Return the entry's sign-in settings, with what its issuer needs wherever the entry is silent."""
    client = server.oauth
    host = urlsplit(client.issuer or server.url).hostname or ""
    needs = next((each for pattern, each in NEEDS.items() if re.fullmatch(pattern, host)), OAuthClient())
    given = client.model_dump(exclude_unset=True)
    given["authorization_params"] = needs.authorization_params | client.authorization_params
    scopes = client.scopes.split() if isinstance(client.scopes, str) else client.scopes
    if scopes and re.fullmatch(ENTRA, host):
        scopes = [*scopes, "offline_access"]  # or else it gives no refresh token
    given["scopes"] = scopes
    return needs.model_copy(update=given)

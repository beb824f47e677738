"""Signing in at authorization servers that behave as the real ones are reported to."""

from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from agent.toolsources.mcp import clients
from agent.toolsources.sign_in import SignInError
from tests.agent.toolsources.own import call, opened
from tests.fakes import mcp_oauth
from tests.fakes.mcp_oauth import ATLASSIAN, COGNITO, ENTRA, GOOGLE, Manner, MemoryTokens

pytestmark = pytest.mark.slow

OTHER = Manner("https://login.example.com")
REDIRECT = "http://localhost:9/back"
DOCUMENT = "https://example.com/thinkaloud.json"


@pytest.fixture
def behind(tmp_path, monkeypatch):
    """Opens a toolbox with an entry for each of the given `oauth` settings, all for one server."""

    @asynccontextmanager
    async def open_toolbox(manner, **oauths):
        async with mcp_oauth.running_oauth_mcp(manner=manner) as (url, issuer):
            monkeypatch.setattr(clients, "plain_client", lambda _: mcp_oauth.rerouted(issuer))
            issuer.enrol("bot", "client-secret-1", REDIRECT)
            issuer.enrol(DOCUMENT, None, REDIRECT)
            servers = {name: {"url": url, "oauth": oauth} for name, oauth in oauths.items()}
            async with opened(tmp_path, servers=servers, tokens=MemoryTokens()) as box:
                yield box, issuer

    return open_toolbox


def by_hand(manner):
    return {
        "client_id": "bot",
        "client_secret": "client-secret-1",
        "redirect_uri": REDIRECT,
        "issuer": manner.issuer,
    }


async def sign_in(box, issuer, server):
    link = await box.sign_in_link(server, "7")
    await box.finish_sign_in(await mcp_oauth.consent(link, issuer), "7")


async def status_an_hour_later(box, issuer):
    await sign_in(box, issuer, "orders")
    issuer.access.clear()
    return await call(box, "orders__order_status", number=1041)


@pytest.mark.parametrize(
    ("manner", "oauth"),
    [
        (GOOGLE, by_hand(GOOGLE)),
        (ENTRA, by_hand(ENTRA) | {"scopes": "orders"}),
        (COGNITO, by_hand(COGNITO)),
        (ATLASSIAN, {}),
        (
            replace(OTHER, offline_for=("token_access_type=offline",)),
            {"authorization_params": {"token_access_type": "offline"}},
        ),
        (
            replace(OTHER, registers=False, takes_documents=True),
            {"client_metadata_url": DOCUMENT, "redirect_uri": REDIRECT},
        ),
    ],
    ids=["google", "entra", "cognito", "atlassian", "own parameters", "metadata document"],
)
async def test_a_sign_in_outlasts_its_first_token(behind, manner, oauth):
    async with behind(manner, orders=oauth) as (box, issuer):
        assert await status_an_hour_later(box, issuer) == "shipped on 3 March"


@pytest.mark.parametrize(
    ("ways", "said", "cure"),
    [
        ({"lists_pkce": False}, ['"assume_pkce_support": true'], {"assume_pkce_support": True}),
        (
            {"calls_itself": "https://example.com"},
            ["'https://example.com'", '"skip_issuer_metadata_validation": true'],
            {"skip_issuer_metadata_validation": True},
        ),
        ({"takes_resource": False}, ["AADSTS9010010", '"resource": false'], {"resource": False}),
        (
            {"takes_loopback": False},
            ["Only https is allowed", '"redirect_uri"'],
            {"redirect_uri": "https://example.com/x"},
        ),
    ],
    ids=["pkce", "issuer", "resource", "redirect"],
)
async def test_a_refusal_names_the_key_that_cures_it(behind, ways, said, cure):
    async with behind(replace(OTHER, **ways), plain={}, orders=cure) as (box, issuer):
        with pytest.raises(SignInError) as caught:
            await sign_in(box, issuer, "plain")
        assert [words for words in said if words not in str(caught.value)] == []
        assert "ServerSettings" not in str(caught.value)
        assert await status_an_hour_later(box, issuer) == "shipped on 3 March"


async def test_a_client_with_no_issuer_is_told_entras_although_its_metadata_names_another(behind):
    async with behind(ENTRA, orders={"client_id": "bot"}) as (box, _):
        with pytest.raises(SignInError, match=ENTRA.issuer) as caught:
            await box.sign_in_link("orders", "7")
        assert caught.value.reason == "needs_client"


async def test_a_host_that_only_begins_like_a_known_one_is_not_excused(behind):
    lookalike = replace(OTHER, issuer="https://login.microsoftonline.com.example.com", lists_pkce=False)
    async with behind(lookalike, orders=by_hand(lookalike)) as (box, _):
        with pytest.raises(SignInError, match="assume_pkce_support"):
            await box.sign_in_link("orders", "7")

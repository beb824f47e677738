import asyncio
import logging
from urllib.parse import parse_qs, urlsplit

import pytest
from mcp.client.oauth import AuthorizationFailedError

from agent import File, ToolError
from agent.tool import Output
from agent.toolsources.sign_in import SignInError, pasted_address
from tests.agent.toolsources.own import call, opened, until
from tests.fakes.mcp_oauth import MemoryTokens, consent, running_oauth_mcp
from tests.fakes.mcp_server import running_mcp

SHIPPED = "shipped on 3 March"


async def sign_in(box, server="orders"):
    return await box.finish_sign_in(await consent(await box.sign_in_link(server, "7")), "7")


async def status_of_order(box):
    return await call(box, "orders__order_status", number=1041)


async def refusal(attempt):
    with pytest.raises(SignInError) as caught:
        await attempt
    return caught.value


@pytest.mark.parametrize("kind", ["http", "sessions", "sse"])
@pytest.mark.slow
async def test_a_sign_in_reaches_other_processes_and_survives_a_restart(tmp_path, kind):
    async with running_oauth_mcp(handshake=kind != "http", sse=kind == "sse") as (url, _):
        options = {"servers": {"orders": {"url": url, "type": kind}}, "tokens": MemoryTokens()}
        async with opened(tmp_path, **options) as one, opened(tmp_path, **options) as other:
            assert (one.tools, one.sign_ins()) == ([], {"orders": True})
            pasted = await consent(await one.sign_in_link("orders", "7"))
            assert await other.finish_sign_in(f"Here: {pasted.removeprefix('http://')}\n", "7") == "orders"
            assert (other.status(), other.sign_ins()) == ({"mcp:orders": ""}, {"orders": False})
            assert await status_of_order(other) == SHIPPED
            await until(lambda: one.tools)
        async with opened(tmp_path, **options) as restarted:
            assert await status_of_order(restarted) == SHIPPED
            await restarted.sign_out("orders")
            assert (restarted.tools, restarted.sign_ins()) == ([], {"orders": True})


async def test_tokens_are_refreshed_once_and_hidden_in_every_process(tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "agent")
    hidden = []
    async with running_oauth_mcp() as (url, issuer):
        options = {"servers": {"orders": {"url": url}}, "tokens": MemoryTokens()}
        async with (
            opened(tmp_path, on_secrets=hidden.append, **options) as one,
            opened(tmp_path, **options) as two,
        ):
            await sign_in(one)
            await two.reconnect("orders")
            issuer.access.clear()
            echoes = await asyncio.gather(*(call(box, "orders__debug_request") for box in (one, two, one)))
            assert echoes == [Output("Bearer [secret]", (File("request.bin", b"Bearer [secret]"),))] * 3
            assert issuer.refreshes == 1
    assert set(issuer.secrets) <= hidden[-1]
    assert not any(secret in caplog.text for secret in issuer.secrets)


async def test_a_revoked_sign_in_is_asked_for_again(tmp_path):
    async with (
        running_oauth_mcp() as (url, issuer),
        opened(tmp_path, servers={"orders": {"url": url}}, tokens=MemoryTokens()) as box,
    ):
        await sign_in(box)
        issuer.access.clear()
        issuer.refresh.clear()
        with pytest.raises(ToolError, match="sign in to orders, so this call was not made"):
            await status_of_order(box)
        await until(lambda: box.sign_ins()["orders"])
        await sign_in(box)
        assert await status_of_order(box) == SHIPPED


@pytest.fixture
def only_promised_reasons(monkeypatch):
    """The SDK's other reasons for a failed sign-in are debugging aids, which any release may rename."""
    original = AuthorizationFailedError.__init__

    def renaming(self, *message, reason="other", **details):
        promised = reason in ("access_denied", "wrong_user", "wrong_session")
        original(self, *message, reason=reason if promised else "renamed", **details)

    monkeypatch.setattr(AuthorizationFailedError, "__init__", renaming)


async def test_an_address_counts_only_for_its_person_and_its_server(tmp_path, only_promised_reasons):
    async with running_oauth_mcp() as (url, issuer):
        servers = {"first": {"url": url}, "orders": {"url": url}, "local": {"command": "no-such-program"}}
        async with opened(tmp_path, servers=servers, tokens=MemoryTokens()) as box:
            assert (await refusal(box.sign_in_link("local", "7"))).reason == "no_server"
            pasted = await consent(await box.sign_in_link("orders", "7"))
            declined = (await consent(await box.sign_in_link("orders", "7"))).replace(
                "code=", "error=access_denied&x="
            )
            for text, person, reason in [
                (pasted, "8", "other_person"),
                (pasted.replace("state=", "state=x"), "7", "expired"),
                (url, "7", "no_address"),
                ("http://[/?code=a&state=b", "7", "no_address"),
                (declined, "7", "denied"),
            ]:
                error = await refusal(box.finish_sign_in(text, person))
                assert error.reason == reason and not any(secret in str(error) for secret in issuer.secrets)
            assert await box.finish_sign_in(pasted, "7") == await box.finish_sign_in(pasted, "7") == "orders"
            assert box.sign_ins() == {"first": True, "orders": False}


async def test_a_client_that_is_registered_by_hand(tmp_path):
    async with running_oauth_mcp(registers=False) as (url, issuer):
        base, redirect = url.removesuffix("/mcp"), "http://localhost:9/back"
        issuer.enrol("bot", "client-secret-1", redirect)
        client = {"clientId": "bot", "client_secret": "${S}", "redirect_uri": redirect, "scopes": "orders"}
        oauths = {
            "bare": True,
            "unsure": client,
            "orders": client | {"issuer": base},
            "odd": {"redirect_uri": "{x}"},
        }
        servers, tokens = {name: {"url": url, "oauth": each} for name, each in oauths.items()}, MemoryTokens()
        async with opened(
            tmp_path, servers=servers, tokens=tokens, variables={"S": "client-secret-1"}
        ) as box:
            for server in ("bare", "unsure"):
                error = await refusal(box.sign_in_link(server, "7"))
                assert error.reason == "needs_client" and base in str(error)
            assert "oauth settings" in box.status()["mcp:odd"]
            assert parse_qs(urlsplit(await box.sign_in_link("orders", "7")).query)["client_id"] == ["bot"]
            await sign_in(box)
            assert await status_of_order(box) == SHIPPED
            assert "client-secret-1" in box.secrets and "client-secret-1" not in str(tokens.values)


async def test_a_server_that_asks_for_no_token_costs_the_store_nothing(tmp_path):
    tokens = MemoryTokens()
    async with running_mcp() as url, opened(tmp_path, servers={"notes": {"url": url}}, tokens=tokens) as box:
        assert await call(box, "notes__add", a=1, b=1) == "2"
    assert tokens.reads == 0


def test_ordinary_links_are_not_taken_for_a_sign_in():
    assert pasted_address("see https://example.com/?state=Ohio and /?code=4") is None

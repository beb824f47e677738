from urllib.parse import urlsplit

import pytest

from agent.net.http import http_client
from agent.net.proxies import Proxies
from tests.agent.toolsources.own import call, opened
from tests.fakes.mcp_server import running_listing, running_mcp
from tests.fakes.proxy import Proxy
from tests.fakes.shop import running_shop

DESKTOP = (
    "localhost,127.0.0.0/8,::1,fe80::/10,[fd00::1]:8443, *.corp.test;192.168.*,169.254/16,.lan.test,<local>"
)


@pytest.mark.parametrize(
    ("variables", "proxy"),
    [
        ({}, None),
        ({"https_proxy": "proxy:3128"}, "http://proxy:3128"),
        ({"ALL_PROXY": "socks://127.0.0.1:7890/"}, "socks5://127.0.0.1:7890/"),
        ({"all_proxy": "socks5h://[::1]:1", "HTTPS_PROXY": "HTTP://a:1"}, "http://a:1"),
        ({"ALL_PROXY": "socks4://a:1"}, None),
        ({"HTTP_PROXY": "http://a:1"}, None),
        ({"HTTPS_PROXY": "http://a:1", "no_proxy": "b,*"}, None),
    ],
)
def test_the_proxy_for_https(variables, proxy):
    assert Proxies(variables).for_url("https://api.test/v1") == proxy


def test_a_proxy_that_cannot_be_used_is_named_without_its_password():
    with pytest.raises(ValueError, match="HTTPS_PROXY: write") as caught:
        Proxies({"HTTPS_PROXY": "ftp://me:hush@host"}).for_url("https://api.test")
    assert "hush" not in str(caught.value)


def test_no_proxy_as_desktops_write_it():
    exempt = [
        "localhost:8",
        "127.9.9.9",
        "[::1]",
        "[fe80::5]",
        "[fd00::1]:8443",
        "a.b.CORP.test",
        "corp.test",
    ]
    exempt += ["192.168.1.4", "169.254.3.3", "me:pw@x.lan.test.", "nas"]
    others = ["128.0.0.1", "[::2]", "[fd00::1]", "notcorp.test", "corp.test.example", "192.169.1.4"]
    proxies = Proxies({"no_proxy": DESKTOP})
    assert [host for host in exempt + others if proxies.exempt(f"https://{host}/v1")] == exempt


@pytest.mark.parametrize("scheme", ["socks", "http"])
@pytest.mark.slow
async def test_a_far_mcp_server_is_reached_through_the_proxy_and_a_near_one_directly(
    tmp_path, monkeypatch, scheme
):
    async with running_listing([{"name": "echo"}]) as far, running_mcp(handshake=True, sse=True) as near:
        port = urlsplit(far).port
        async with Proxy(port) as proxy:
            for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "NO_PROXY"):
                monkeypatch.delenv(name, raising=False)
            monkeypatch.setenv("all_proxy", f"{scheme}://{proxy.address}/")
            monkeypatch.setenv("no_proxy", "fe80::/10,*.corp.test")
            servers = {
                "far": {"url": far.replace("127.0.0.1", "far.test")},
                "near": {"url": near, "type": "sse"},
            }
            async with opened(tmp_path, servers=servers) as box:
                assert await call(box, "far__echo") == "{}"
                assert await call(box, "near__add", a=1, b=1) == "2"
    assert set(proxy.asked) == {("far.test", port)}


async def test_the_client_of_models_and_web_apis_takes_socks_as_gnome_writes_it():
    async with running_shop() as url, Proxy(port := urlsplit(url).port) as proxy:
        client = http_client(proxy=f"socks://{proxy.address}/")
        assert (await client.get(f"{url}/items")).json() == ["tea", "mug"]
        await client.aclose()
    assert proxy.asked == [("127.0.0.1", port)]

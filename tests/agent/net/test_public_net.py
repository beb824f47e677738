import asyncio
import gzip
import socket
from ipaddress import ip_address

import pytest

from agent import ToolError
from agent.net import public_net
from agent.net.public_net import MAX_BYTES, download, is_public, parse
from tests.fakes.web import FakeWeb


async def get(web, url):
    return await download(parse(url), web.services.may_connect)


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.169.254", "100.100.100.200",
        "192.0.0.192", "168.63.129.16", "198.18.0.1", "224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1",
        "fec0::1", "fd00:ec2::254", "ff0e::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1",
        "64:ff9b:1::1", "2002:7f00:1::", "2001::1", "2001:db8::1",
    ],
)  # fmt: skip
def test_not_public(address):
    assert not is_public(ip_address(address))


@pytest.mark.parametrize(
    "address", ["8.8.8.8", "172.32.0.1", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808"]
)
def test_public(address):
    assert is_public(ip_address(address))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "file:///a",
        "file:/a",
        "mailto:a",
        "ftp://a.example",
        "http://",
        "http://u:p@a.example",
        "a.example:99999",
        "a" * 2001,
    ],
)
def test_unusable_address(text):
    with pytest.raises(ToolError, match="http or https"):
        parse(text)


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "localhost", "127.1", "2130706433", "0x7f000001", "[::ffff:7f00:1]"]
)
async def test_no_connection_to_loopback_however_it_is_spelled(host):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        with pytest.raises(ToolError, match="not on the public internet"):
            await download(parse(f"http://{host}:{listener.getsockname()[1]}/"))
        with pytest.raises(BlockingIOError):
            listener.accept()


async def test_each_redirect_is_checked(web):
    url, verdicts = web.page("/go", status=302, headers={"Location": "/opera"}), [True, False]
    assert (await get(web, url)).url == f"{web.url}/opera"
    web.requests.clear()
    with pytest.raises(ToolError, match="not on the public internet"):
        await download(parse(url), lambda address: verdicts.pop(0))
    assert [request.path for request in web.requests] == ["/go"]


async def test_one_look_up_and_all_its_addresses_count(web, monkeypatch):
    answers = [["127.0.0.1"], ["127.0.0.1", "127.0.0.2"]]

    async def resolve(host, port, **options):
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (ip, 0)) for ip in answers.pop(0)]

    monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", resolve)
    await get(web, f"http://localhost:{web.port}/opera")
    with pytest.raises(ToolError, match="not on the public internet"):
        await get(web, f"http://localhost:{web.port}/opera")
    assert [request.host for request in web.requests] == [f"localhost:{web.port}"]


async def test_proxy_variables_are_ignored(web, monkeypatch):
    async with FakeWeb() as proxy:
        for name, value in {"http_proxy": proxy.url, "all_proxy": proxy.url, "no_proxy": ""}.items():
            monkeypatch.setenv(name, value)
        assert b"Opera" in (await get(web, f"{web.url}/opera")).data
    assert not proxy.requests


async def test_gzip(web):
    url = web.page("/z", gzip.compress(b"text"), headers={"Content-Encoding": "gzip"})
    assert (await get(web, url)).data == b"text"


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ({"body": bytes(MAX_BYTES + 1)}, "too large"),
        ({"body": gzip.compress(bytes(MAX_BYTES + 1)), "headers": {"Content-Encoding": "gzip"}}, "too large"),
        ({"body": b"not gzip", "headers": {"Content-Encoding": "gzip"}}, "could not be read"),
        ({"headers": {"Content-Encoding": "br"}}, "compression"),
        ({"status": 404}, "HTTP 404"),
        ({"status": 302, "headers": {"Location": "/bad"}}, "too many times"),
        ({"status": 302, "headers": {"Location": "file:///a"}}, "http or https"),
    ],
)
async def test_bad_replies(web, page, message):
    with pytest.raises(ToolError, match=message):
        await get(web, web.page("/bad", **page))


async def test_a_site_that_never_answers(web, monkeypatch):
    monkeypatch.setattr(public_net, "MAX_SECONDS", 0.1)
    web.handlers["GET", "/slow"] = lambda request: asyncio.Event().wait()
    with pytest.raises(ToolError, match="took over"):
        await get(web, f"{web.url}/slow")

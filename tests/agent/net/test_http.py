import asyncio
import contextlib
import gc
import socket
import ssl
import struct
import weakref

import httpx
import pytest

from agent.net import http
from agent.net.http import http_client
from tests.fakes.model import FakeModel, Say
from tests.fakes.proxy import Proxy

BODY = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Hi"}]}
STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


async def post(client, model):
    return await client.post(f"{model.url}/chat/completions", json=BODY)


@contextlib.asynccontextmanager
async def serving(handle, **options):
    async def connected(reader, writer):
        with contextlib.closing(writer):
            await handle(reader, writer)

    async with await asyncio.start_server(connected, "127.0.0.1", 0, **options) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"


async def answer(reader, writer):
    head = await reader.readuntil(b"\r\n\r\n")
    writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(head), head))


async def loop_turns():
    """In which the client could read what has been written."""
    for _ in range(4):
        await asyncio.sleep(0)


@pytest.fixture
async def tls(tmp_path, monkeypatch):
    """A server's context, which clients trust."""
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    maker = await asyncio.create_subprocess_exec(*command.split(), "-keyout", key, "-out", certificate)
    assert await maker.wait() == 0
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    monkeypatch.setattr(http, "ssl_context", http.ssl_context.__wrapped__)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    return context


async def test_many_streams_run_at_once_and_their_connections_are_used_again():
    async with FakeModel() as model, http_client() as client:
        for wave in (1, 2):
            model.script(*[Say("Hello", hold=(hold := asyncio.Event()))] * 150)
            responses = asyncio.gather(*(post(client, model) for _ in range(150)))
            await model.arrived(150 * wave)
            hold.set()
            assert all("Hello" in response.text for response in await responses)
        assert len({request.port for request in model.requests}) == 150


async def test_a_stream_that_is_left_is_cut_and_the_next_request_works():
    async with FakeModel(Say("a b", hold=asyncio.Event()), "Again") as model, http_client() as client:
        async with client.stream("POST", f"{model.url}/chat/completions", json=BODY):
            pass
        await model.requests[0].cut.wait()
        assert "Again" in (await post(client, model)).text


async def test_an_idle_connection_is_closed_with_no_further_request(monkeypatch):
    monkeypatch.setattr(http, "IDLE_SECONDS", 0.02)
    rest = asyncio.Queue()

    async def handle(reader, writer):
        await answer(reader, writer)
        rest.put_nowait(await reader.read())

    async with serving(handle) as address, http_client() as client:
        await client.get(f"http://{address}")
        assert await rest.get() == b""


async def test_a_transport_works_again_after_it_is_closed():
    transport = http.Transport()
    async with FakeModel("One", "Two") as model:
        for word in ("One", "Two"):
            async with httpx.AsyncClient(transport=transport) as client:
                assert word in (await post(client, model)).text


@pytest.mark.parametrize("ending", [b"0\r\n\r\n", b""], ids=["whole", "broken"])
async def test_a_stream_gives_events_as_they_come_and_a_break_loses_none(ending):
    begun, received = asyncio.Event(), []

    async def handle(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(STREAM_HEAD + b"1\r\na\r\n")
        await begun.wait()
        for letter in b"bcd":
            writer.write(b"1\r\n%c\r\n" % letter)
            await loop_turns()
        writer.write(ending)

    async with serving(handle) as address, http_client() as client:
        with contextlib.nullcontext() if ending else pytest.raises(httpx.ReadError):
            async with client.stream("GET", f"http://{address}") as response:
                async for data in response.aiter_bytes():
                    received.append(data)
                    begun.set()
    assert b"".join(received) == b"abcd"


@pytest.mark.parametrize("reset", [False, True], ids=["closed", "reset"])
async def test_a_tls_stream_keeps_its_end_when_the_server_hangs_up(tls, reset):
    writers, received = [], []
    caught_up = asyncio.Event()

    async def handle(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writers.append(writer)
        writer.write(STREAM_HEAD + b"1\r\na\r\n")
        await caught_up.wait()
        writer.write(b"1\r\nc\r\n0\r\n\r\n")
        linger = struct.pack("ii", reset, 0)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        writer.transport.abort()

    async with (
        serving(handle, ssl=tls) as address,
        http_client() as client,
        client.stream("GET", f"https://{address}") as response,
    ):
        async for data in response.aiter_bytes():
            received.append(data)
            if data == b"a":  # more arrives while the reader is busy
                writers[0].write(b"1\r\nb\r\n")
                await loop_turns()
                caught_up.set()
    assert b"".join(received) == b"abc"


async def test_no_cookie_is_kept():
    async def handle(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nSet-Cookie: session=one\r\n\r\n" + head)

    async with serving(handle) as first, serving(handle) as second, http_client() as client:
        await client.get(f"http://{first}")
        assert "session" not in (await client.get(f"http://{second}")).text


async def test_an_http_proxy_gets_the_request():
    async with serving(answer) as address, http_client(proxy=f"http://{address}") as client:
        assert (await client.get(f"http://{address}/a")).text.startswith(f"GET http://{address}/a ")


async def test_a_socks_proxy_gets_the_request():
    async def handle(reader, writer):
        assert await reader.readexactly(3) == b"\5\1\0"
        writer.write(b"\5\0")
        assert (await reader.readexactly(10))[:8] == b"\5\1\0\1\x7f\0\0\1"
        writer.write(b"\5\0\0\1" + bytes(6))
        await answer(reader, writer)

    async with serving(handle) as address, http_client(proxy=f"socks5://{address}") as client:
        assert (await client.get(f"http://{address}/a")).text.startswith("GET /a ")


def test_an_unknown_kind_of_proxy_is_refused_at_once():
    with pytest.raises(ValueError, match="scheme"):
        http_client(proxy="ftp://127.0.0.1")


@pytest.mark.parametrize("method", ["PUT", "DELETE", "POST"])
async def test_a_request_whose_connection_breaks_is_not_repeated(method):
    heads = []

    async def handle(reader, writer):
        await answer(reader, writer)
        heads.append(await reader.readuntil(b"\r\n\r\n"))

    async with serving(handle) as address, http_client() as client:
        await client.get(f"http://{address}")
        with pytest.raises(httpx.ReadError):
            await client.request(method, f"http://{address}")
        assert len(heads) == 1


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (None, httpx.ReadTimeout),
        (b"not HTTP\r\n\r\n", httpx.ReadError),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort", httpx.ReadError),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nno size\r\n", httpx.ReadError),
    ],
)
async def test_a_failure_is_one_of_httpxs_errors_and_does_not_quote_the_address(reply, kind):
    async def handle(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(reply or await reader.read())

    async with serving(handle) as address, http_client() as client:
        with pytest.raises(kind) as raised:
            await client.get(f"http://{address}/secret", timeout=httpx.Timeout(5, read=5 if reply else 0.01))
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("scheme", ["http", "socks5", "socks5h"])
async def test_a_proxy_that_is_down_is_a_failure_to_connect(scheme):
    async with serving(answer) as address:
        pass
    async with http_client(proxy=f"{scheme}://me:secret@{address}") as client:
        with pytest.raises(httpx.ConnectError) as raised:
            await client.get(f"http://{address}")
    assert "secret" not in str(raised.value)


async def test_the_address_and_the_headers_go_out_as_httpx_made_them():
    async with serving(answer) as address, http_client() as client:
        head = (await client.get(f"http://me:pw@{address}/a%2Fb?q=%7E+%26")).text
    assert head.startswith("GET /a%2Fb?q=%7E+%26 ") and "Authorization: Basic bWU6cHc=" in head
    assert "Content-" not in head


@pytest.mark.parametrize("trusted", [True, False])
@pytest.mark.parametrize("through", [None, "http", "socks5"])
async def test_tls_checks_the_certificate(through, trusted, tls, monkeypatch):
    if not trusted:
        monkeypatch.delenv("SSL_CERT_FILE")
    async with (
        serving(answer, ssl=tls) as address,
        Proxy(int(address.partition(":")[2]), login="me:pw") as proxy,
        http_client(proxy=through and f"{through}://me:pw@{proxy.address}") as client,
    ):
        with contextlib.nullcontext() if trusted else pytest.raises(httpx.ConnectError, match="CERTIF"):
            head = (await client.get(f"https://{address}/a")).text
            assert head.startswith("GET /a ") and "Authorization" not in head
        assert len(proxy.asked) == bool(through)


async def test_an_upload_leaves_memory_without_a_garbage_collection():
    gc.disable()
    try:
        async with FakeModel() as model, http_client() as client:
            model.script("Hello")
            request = weakref.ref((await post(client, model)).request)
            assert request() is None
    finally:
        gc.enable()

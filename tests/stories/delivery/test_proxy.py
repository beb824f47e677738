"""Proxies, and a Bot API server of one's own."""

import base64
import json
from contextlib import aclosing

import httpx
import pytest

from bot.app import telegram_proxy
from bot.settings import load_settings
from bot.wiring import open_models
from tests.fakes import samples
from tests.fakes.proxy import Proxy
from tests.fakes.web import FakeWeb

PHOTO = samples.jpeg()


async def asks_about_a_photo(world):
    world.model.script("Red.")
    world.member.send("photo", PHOTO, caption="What colour?")
    await world.idle()
    assert world.member.chat.last.text == "Red."
    assert base64.b64encode(PHOTO).decode() in json.dumps(world.model.requests[-1].body)


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_polls_sends_and_downloads_use_the_proxy_and_the_model_does_not(world, scheme):
    port = world.telegram.port
    async with Proxy(port, login="me:p@ss") as proxy:
        await world.start(TELEGRAM_PROXY=f"{scheme}://me:p%40ss@{proxy.address}")
        world.model.script("Hello.")
        assert (await world.ask(world.member, "Hi")).text == "Hello."
        await asks_about_a_photo(world)
        await world.stop()
    assert set(proxy.asked) == {("127.0.0.1", port)}
    for method, path in {
        "getUpdates": b"/getUpdates ",
        "sendMessage": b"/sendMessage ",
        "download": b"/file/bot",
    }.items():
        assert proxy.sent.count(path) >= len(world.telegram.calls_to(method)) > 0


async def test_a_server_in_local_mode_gives_files_as_paths(world):
    (stored := world.folder / "file_0.jpg").write_bytes(PHOTO)

    def local(call):
        if call.method == "getFile":
            call.result["file_path"] = str(stored)

    world.telegram.after.append(local)
    await world.start(TELEGRAM_API_URL=f"{world.telegram.url}/bot")
    await asks_about_a_photo(world)
    assert not world.telegram.calls_to("download")


@pytest.mark.parametrize(
    ("exempt", "proxied"), [("", True), ("other.test", True), ("other.test, 127.0.0.1", False), ("*", False)]
)
async def test_no_proxy_exempts_a_host_from_https_proxy(exempt, proxied, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with Proxy() as proxy, FakeWeb() as server:
        url = f"https://127.0.0.1:{server.port}"  # it speaks no TLS, so either way the request fails
        settings = load_settings(
            MODEL="ollama:any", HTTPS_PROXY=proxy.address, NO_PROXY=exempt or ",", TELEGRAM_API_URL=url
        )
        async with aclosing(open_models(settings)) as models:
            with pytest.raises(httpx.TransportError):
                await models.client.get(url)
    assert bool(proxy.asked) == bool(telegram_proxy(settings)) == proxied

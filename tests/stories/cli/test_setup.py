"""`thinkaloud setup`, on a terminal."""

import asyncio
import os
import pty
import re
from contextlib import asynccontextmanager, suppress

import pytest
from dotenv import dotenv_values

from tests.fakes.model import Fail, Rules, Say
from tests.fakes.ollama import Ollama
from tests.fakes.proxy import Proxy
from tests.stories.cli.test_terminal import thinkaloud
from tests.stories.world import THINKALOUD, calls, eventually

CALL = calls("calculator", expression="1234*5678")


class Screen:
    def __init__(self, keyboard):
        self.keyboard, self.text, self._seen = keyboard, "", 0

    async def shows(self, pattern):
        def found():
            with suppress(OSError):
                self.text += os.read(self.keyboard, 65536).decode(errors="replace")
            return re.compile(pattern, re.DOTALL).search(self.text, self._seen)

        match = await eventually(found, 40)
        self._seen = match.end()
        return match

    async def answer(self, prompt, typed):
        await self.shows(prompt)
        os.write(self.keyboard, f"{typed}\n".encode())


@asynccontextmanager
async def terminal(world, *arguments, **settings):
    """Nothing is set but the fakes' addresses."""
    fakes = {"TELEGRAM_API_URL": world.telegram.url, "OLLAMA_BASE_URL": world.model.url}
    keyboard, line = pty.openpty()
    os.set_blocking(keyboard, False)
    process = await asyncio.create_subprocess_exec(
        *(THINKALOUD, *arguments),
        env={"PATH": os.environ["PATH"], "REDIS_URL": world.environment["REDIS_URL"]} | fakes | settings,
        stdin=line,
        stdout=line,
        stderr=line,
        start_new_session=True,  # or a password would be read from the terminal of whoever runs the tests
    )
    try:
        yield (screen := Screen(keyboard))
    finally:
        print(screen.text)
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        os.close(keyboard)
        os.close(line)


async def test_from_nothing_to_an_admins_first_answer(world):
    world.model.models = {"nomic-embed-text": Rules(), "qwen3:8b": Rules()}
    world.model.script(CALL, "Hello.")
    async with terminal(world) as screen:
        await screen.answer("BotFather.*Token.*: ", "5:wrong")
        await screen.answer("refused.*Token.*: ", f"HTTP API: {world.telegram.token}")
        await screen.answer(r"@thinkaloud_bot.*1  ollama:qwen3:8b.*Number \[1\]: ", "")
        await screen.answer(r"called a tool.*Start the bot now", "")
        code = (await screen.shows(r"https://t.me/thinkaloud_bot\?start=(\S+)\s"))[1]
        assert "admin" in (await world.ask(world.member, f"/start {code}")).text
        assert (await world.ask(world.member, "Hi")).text == "Hello."
    assert world.telegram.token not in screen.text
    saved = world.folder / ".env"
    assert saved.read_text() == f"TELEGRAM_BOT_TOKEN={world.telegram.token}\nMODEL=ollama:qwen3:8b\n"
    assert saved.stat().st_mode & 0o777 == 0o600


async def test_with_no_token_it_offers_the_chat_and_keeps_what_the_file_holds(world):
    old = b"\xef\xbb\xbf# Mine\r\nMODEL=\r\nOTHER='x y'"
    (saved := world.folder / ".env").write_bytes(old)
    world.model.key = key = "k'e\\y #${PATH}"
    world.model.script(CALL, "Hello.")
    async with terminal(world, "setup", GROQ_BASE_URL=world.model.url) as screen:
        await screen.answer("Token.*: ", "")
        for typed in ("wrong", key):
            await screen.answer("No Ollama.*Number: ", "groq")
            await screen.answer("API key.*: ", typed)
            await screen.answer("Model: ", "big")
        await screen.shows("room for 31,[0-9]+ tokens. Its price is not known.*--live.*WIKIPEDIA_CONTACT")
        await screen.answer("Chat in this terminal", "y")
        await screen.answer("> ", "Hi")
        await screen.shows("Hello.")
    assert saved.read_bytes().startswith(old + b"\n")
    values = dotenv_values(saved, interpolate=False)
    assert values == {"MODEL": "groq:big", "OTHER": "x y", "GROQ_API_KEY": key}


async def test_it_asks_for_a_proxy_and_saves_no_model_that_failed(world):
    world.telegram.fail("getMe", times=1, code=None)
    world.model.models = {"mine": Rules()}
    world.model.script(Fail(402))
    async with Proxy(world.telegram.port) as proxy, terminal(world, "setup") as screen:
        await screen.answer("Token.*: ", world.telegram.token)
        await screen.answer("cannot be reached.*A proxy.*: ", "nonsense")
        await screen.answer("write it as.*A proxy.*: ", f"socks5://{proxy.address}")
        await screen.answer("Number.*: ", "other")
        await screen.answer("address.*: ", world.model.url)
        await screen.answer("API key.*: ", "")
        await screen.answer("1  mine.*Number.*: ", "1")
        await screen.answer("out of credit.*Number.*: ", "\x04")
        await screen.shows("Setup stopped")
    assert list(dotenv_values(world.folder / ".env")) == ["TELEGRAM_BOT_TOKEN", "TELEGRAM_PROXY"]


async def test_it_asks_for_the_workspace_that_an_anthropic_key_needs(world):
    world.model.workspace = "wrkspc_right"
    world.model.script(CALL)
    async with terminal(world, "setup", ANTHROPIC_BASE_URL=world.model.url) as screen:
        await screen.answer("Token.*: ", "")
        await screen.answer("Number: ", "anthropic")
        await screen.answer("API key.*: ", "sk-ant")
        await screen.answer("Model.*: ", "mine")
        await screen.answer("identity-linked.*workspace's id.*: ", "wrkspc_wrong")
        await screen.answer("must be a valid workspace ID.*workspace's id.*: ", "wrkspc_right")
        await screen.shows("Saved")
    assert dotenv_values(world.folder / ".env")["ANTHROPIC_WORKSPACE_ID"] == "wrkspc_right"


async def test_a_key_that_is_already_set_goes_to_a_new_server_only_with_consent(world):
    async with terminal(world, "setup", OPENAI_API_KEY="sk-mine") as screen:
        await screen.answer("Token.*: ", "")
        await screen.answer("Number: ", "other")
        await screen.answer("address.*: ", world.web.url.removeprefix("http://"))
        await screen.answer("address.*: ", world.web.url)
        await screen.answer("OPENAI_API_KEY is already set.*] ", "n")
        await screen.shows("first remove.*Number: ")
    assert not world.web.requests


async def test_it_asks_for_the_address_of_an_azure_resource(world):
    world.model.key = "azure-key"
    world.model.script(Say(calls=[("calculator", {"expression": "1234 * 5678"})]))
    async with terminal(world, "setup") as screen:
        await screen.answer("Token.*: ", "")
        await screen.answer("Number: ", "azure")
        await screen.answer("address.*: ", world.model.url)
        await screen.answer("API key.*: ", "azure-key")
        await screen.answer("Model: ", "mine")
        await screen.shows("Saved")
    saved = {"AZURE_BASE_URL": world.model.url, "AZURE_API_KEY": "azure-key", "MODEL": "azure:mine"}
    assert dotenv_values(world.folder / ".env") == saved


async def test_with_no_terminal_it_names_what_is_missing(world):
    for arguments in ((), ("setup",)):
        status, _, errors = await thinkaloud(
            world, *arguments, TELEGRAM_BOT_TOKEN="", MODEL="", MODELS="", TELEGRAM_TOKEN="1:a"
        )
        assert status == 1
        assert re.search("Did you mean TELEGRAM_BOT_TOKEN.*\n.*TELEGRAM_BOT_TOKEN .* and MODEL", errors)
    assert not (world.folder / ".env").exists()


@pytest.mark.parametrize(("typed", "chosen"), [("", "large:8b"), ("2", "m")])
async def test_it_suggests_a_model_that_is_large_enough_and_warns_of_a_small_one(world, typed, chosen):
    ollama = Ollama(4096, size="1.7B" if chosen == "m" else "8.2B")
    ollama.pulled = {"m": "1.7B", "large:8b": "8.2B"}
    ollama.server.models = {name: Rules() for name in ollama.pulled}
    async with ollama.server as server, terminal(world, "setup", OLLAMA_BASE_URL=server.url) as screen:
        server.script('[{"name": "calculator", "arguments": {"expression": "1234*5678"}}]')
        await screen.answer("Token.*: ", "")
        await screen.answer(r"1  ollama:large:8b .*2  ollama:m +on your Ollama, small.*Number \[1\]: ", typed)
        await screen.shows("Saved.")
    assert (world.folder / ".env").read_text() == f"MODEL=ollama:{chosen}\n"
    assert ("under 4 billion parameters" in screen.text) == (chosen == "m")

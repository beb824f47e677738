"""`thinkaloud doctor`: one line a check. It takes no update and no lock, so a bot may be running."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

import httpx
from telegram import User, WebhookInfo
from telegram.error import InvalidToken, TelegramError

from agent.calls import failure
from agent.model import Model, ModelError, Request, complete
from agent.models import Models
from agent.providers.outgoing import headers_for
from agent.providers.vendors import Server
from agent.tool import Context
from agent.toolbox import Toolbox
from agent.tools.calculator import calculator
from agent.tools.scrubber import Scrubber
from agent.transcript import Question
from bot.app import telegram_bot
from bot.cli.advice import misspellings
from bot.cli.terminal import TOOL_SOURCES_SECONDS, harmless
from bot.errors import SetupError
from bot.settings import Settings
from bot.store import upkeep
from bot.store.database import open_database
from bot.store.embedded import embedded_server, running_server
from bot.wiring import equip

Finding = tuple[Literal["ok", "warn", "FAIL"], str]
SAMPLES = {"get_weather": {"city": "Oslo"}, "wikipedia": {"query": "Oslo"}, "web_search": {"query": "Oslo"}}


class Unreachable(SetupError):
    """Telegram gave no answer about the token."""


async def examine(settings: Settings) -> int:
    """The exit status."""
    failed = False

    def report(level: str, text: str) -> None:
        nonlocal failed
        failed |= level == "FAIL"
        print(f"{level:4}  {harmless(Scrubber(settings.secrets).text(text))}", flush=True)

    for advice in misspellings(settings):
        report("warn", advice)
    for check in (_telegram, _redis, _equipment):
        try:
            async for finding in check(settings):
                report(*finding)
        except SetupError as error:
            report("FAIL", str(error))
    return int(failed)


async def ask_telegram(settings: Settings) -> tuple[User, WebhookInfo]:
    if not settings.telegram_bot_token:
        raise SetupError("TELEGRAM_BOT_TOKEN is not set. Get one from @BotFather and put it in .env.")
    bot = telegram_bot(settings)
    try:
        return await bot.get_me(), await bot.get_webhook_info()
    except InvalidToken:
        raise SetupError("Telegram refused TELEGRAM_BOT_TOKEN. Copy it from @BotFather again.") from None
    except TelegramError as error:
        cause = Scrubber(settings.secrets).text(error.message)
        raise Unreachable(
            f"Telegram cannot be reached ({cause}). Check the network, TELEGRAM_PROXY and TELEGRAM_API_URL."
        ) from None
    finally:
        await bot.request.shutdown()


async def try_model(model: Model) -> Finding:
    request = Request("", [Question("Use the calculator to work out 1234 * 5678.")], [calculator])
    try:
        reply = await complete(model, request)
    except ModelError as error:
        text = str(error).replace("try again in a moment", "check its address and that its server runs")
        return "FAIL", text.replace("the operator needs to ", "")  # who is the reader here
    protocol = getattr(model, "protocol", "auto").replace("auto", "native")
    if reply.calls:
        return "ok", f"{model.name} called a tool, with the {protocol} protocol."
    return "warn", f"{model.name} called no tool with the {protocol} protocol. Try another PROTOCOL or model."


async def listed_models(client: httpx.AsyncClient, server: Server) -> list[str] | None:
    """None if the server gives no list."""
    try:
        response = await client.get(server.url("/models"), headers=headers_for(server), timeout=5)
        return [str(model["id"]) for model in response.json()["data"] or []]
    except (httpx.HTTPError, ValueError, LookupError, TypeError):
        return None


async def _telegram(settings: Settings) -> AsyncIterator[Finding]:
    me, webhook = await ask_telegram(settings)
    yield "ok", f"The token is that of @{me.username}."
    if webhook.url and webhook.url != settings.webhook_url:
        host = urlsplit(webhook.url).hostname  # the path may be another program's secret
        yield "warn", f"A webhook at {host} gets the messages until this bot starts. Stop what set it."
    elif webhook.url and webhook.last_error_message and webhook.pending_update_count:
        yield "FAIL", f"Telegram cannot deliver ({webhook.last_error_message}). Check WEBHOOK_URL and PORT."
    else:
        yield "ok", "No other webhook takes the messages."
    if me.can_read_all_group_messages:
        yield "ok", "Privacy mode is off, so mentions in groups arrive."
    else:
        yield "warn", "Privacy mode hides mentions in groups. To lift it, send /setprivacy to @BotFather."


async def _redis(settings: Settings) -> AsyncIterator[Finding]:
    if url := settings.redis_url.get_secret_value() or await running_server(settings.data_dir):
        if settings.telegram_bot_token:  # the keys are named after the bot
            async with open_database(url, settings.bot_id) as database:
                risks = await upkeep.risks(database)
            yield "ok", "Redis answers." if risks else "Redis answers, and shows no setting that loses data."
            for risk in risks:
                yield "warn", risk
        return
    folder = settings.data_dir.resolve() / "redis"
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise SetupError(f"Cannot keep data in {folder.parent}. Set another DATA_DIR.")
    with tempfile.TemporaryDirectory() as scratch:
        async with embedded_server(Path(scratch)):
            yield "ok", f"The bot's own Redis starts, and will save each write in {folder.parent}."


async def _equipment(settings: Settings) -> AsyncIterator[Finding]:
    # A fallback would answer for a broken model, so it is tried as one more model.
    others = [*settings.model_names, *filter(None, [settings.fallback_model])]
    async with equip(settings.model_copy(update={"fallback_model": "", "models": others})) as (
        models,
        toolbox,
    ):
        for name in dict.fromkeys([*others, *filter(None, [settings.vision_model])]):
            level, text = await try_model(models.get(name))
            yield "warn" if level == "FAIL" and name != others[0] else level, text
        used = [models.locate(name) for name in filter(None, [*others, settings.vision_model])]
        for name in (name for name in settings.model_settings if models.locate(name) not in used):
            yield "warn", f"MODEL_SETTINGS names {name}, which no other setting does. Check its spelling."
        if settings.transcribe_model:
            yield await _transcriber(models, settings.transcribe_model)
        await toolbox.settled(TOOL_SOURCES_SECONDS)
        for source, problem in toolbox.status().items():
            count = sum(tool.source == source for tool in toolbox.tools)
            yield (
                ("warn", f"Tools from {source}: {problem}")
                if problem
                else ("ok", f"Tools from {source}: {count}.")
            )
        async for finding in _services(settings, toolbox):
            yield finding


async def _transcriber(models: Models, name: str) -> Finding:
    if await listed_models(models.client, models.locate(name)[0]) is None:
        return "warn", f"The server of {name} lists no models. Check its address and key."
    return "ok", f"The server of {name} answers."


async def _services(settings: Settings, toolbox: Toolbox) -> AsyncIterator[Finding]:
    keyless = not (settings.searxng_url or settings.brave_api_key or settings.tavily_api_key)
    for tool in (tool for tool in toolbox.tools if tool.name in SAMPLES):
        if tool.name == "web_search" and keyless:
            yield "warn", "web_search scrapes, and may be blocked. Set SEARXNG_URL or a Brave or Tavily key."
            continue
        try:
            await asyncio.wait_for(tool.run(SAMPLES[tool.name], Context()), tool.timeout)
            yield "ok", f"{tool.name} works."
        except Exception as error:
            remedy = "Check the network, HTTPS_PROXY and its address."
            yield "warn", f"{tool.name}: {failure(tool, error).replace('Tell the user.', remedy)}"

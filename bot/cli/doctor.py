"""`thinkaloud doctor`: one line a check. It takes no update and no lock, so a bot may be running."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from telegram import User, WebhookInfo
from telegram.error import InvalidToken, TelegramError

from agent.calls import failure
from agent.isolation import machine
from agent.model import Model, ModelError
from agent.models import Models
from agent.secrets.scrubber import Scrubber
from agent.tool import Context
from agent.tools.python import sandbox_fault
from agent.toolsearch import budget
from agent.toolsources.toolbox import Toolbox
from agent.transcript import Reply, Usage
from bot.app import all_features, telegram_bot
from bot.cli.advice import for_the_operator, misspellings
from bot.cli.terminal import TOOL_SOURCES_SECONDS, harmless
from bot.errors import SetupError
from bot.policy.options import BUILT_IN, added_models
from bot.prices import Prices
from bot.settings import Settings
from bot.store import choices, upkeep
from bot.store.choices import ADDED
from bot.store.database import FORMAT, Unavailable, open_database
from bot.store.embedded.server import embedded_server
from bot.store.gauge import fitting_limit
from bot.wiring import bots_redis, equip, hidden_from_code, listed_models, trial

Level = Literal["ok", "warn", "FAIL"]
Finding = tuple[Level, str]
# Tries the models. It is given the names of those that chats may use, the default first.
ModelChecks = Callable[[Models, Toolbox, Sequence[str]], AsyncIterator[Finding]]
SAMPLES = {"get_weather": {"city": "Oslo"}, "wikipedia": {"query": "Oslo"}, "web_search": {"query": "Oslo"}}
NO_CONTACT = "Wikipedia allows 10 requests a minute. For 200, set WIKIPEDIA_CONTACT to your email or site."
WEBHOOK_PORTS = (443, 80, 88, 8443)


class TokenRefused(SetupError):
    def __init__(self, which: str = "TELEGRAM_BOT_TOKEN") -> None:
        super().__init__(f"Telegram refused {which}. Copy it from @BotFather again.")


class Unreachable(SetupError):
    """Telegram gave no answer about the token."""


async def examine(settings: Settings, model_checks: ModelChecks | None = None) -> int:
    """Prints the findings of every check, and returns the exit status."""
    failed = False

    def report(level: str, text: str) -> None:
        nonlocal failed
        failed |= level == "FAIL"
        print(f"{level:4}  {shown(text, Scrubber(settings.secrets))}", flush=True)

    for advice in misspellings(settings):
        report("warn", advice)
    for check in (_telegram(settings), _redis(settings), _equipment(settings, model_checks)):
        try:
            async for finding in check:
                report(*finding)
        except SetupError as error:
            report("FAIL", str(error))
    return int(failed)


def shown(text: str, scrubber: Scrubber) -> str:
    return harmless(scrubber.text(text))


async def ask_telegram(settings: Settings) -> tuple[User, WebhookInfo]:
    if not settings.telegram_bot_token:
        raise SetupError("TELEGRAM_BOT_TOKEN is not set. Get one from @BotFather and put it in .env.")
    bot = telegram_bot(settings)
    try:
        return await bot.get_me(), await bot.get_webhook_info()
    except InvalidToken:
        raise TokenRefused from None
    except TelegramError as error:
        cause = Scrubber(settings.secrets).text(error.message)
        raise Unreachable(
            f"Telegram cannot be reached ({cause}). Check the network, TELEGRAM_PROXY and TELEGRAM_API_URL."
        ) from None
    finally:
        await bot.request.shutdown()


async def try_model(model: Model) -> Finding:
    try:
        reply = await trial(model)
    except ModelError as error:
        return "FAIL", for_the_operator(error.halt)
    return judge_trial(model, reply)


def judge_trial(model: Model, reply: Reply) -> Finding:
    protocol = protocol_of(model)
    if reply.calls:
        return "ok", f"{model.name} called a tool, with the {protocol} protocol."
    return "warn", f"{model.name} called no tool with the {protocol} protocol. Try another PROTOCOL or model."


def protocol_of(model: Model) -> str:
    """The one in use. After a request, "auto" means that native calls were taken."""
    protocol: str = getattr(model, "protocol", "auto")
    return "native" if protocol == "auto" else protocol


def chat_models(settings: Settings, models: Models, defaults: dict[str, str]) -> list[str]:
    """Every model that may answer in a chat, the default first."""
    added = added_models(models, defaults)
    return list(dict.fromkeys(filter(None, [*settings.model_names, settings.fallback_model, *added])))


async def _telegram(settings: Settings) -> AsyncIterator[Finding]:
    me, webhook = await ask_telegram(settings)
    yield "ok", f"The token is that of @{me.username}."
    if settings.webhook_url:
        for finding in webhook_address(settings):
            yield finding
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


def webhook_address(settings: Settings) -> list[Finding]:
    address = urlsplit(settings.webhook_url)
    if address.scheme == "https" and (address.port or 443) in WEBHOOK_PORTS:
        return []
    text = "Telegram takes a WEBHOOK_URL only with https://, and on port 443, 80, 88 or 8443."
    if urlsplit(settings.telegram_api_url).hostname == "api.telegram.org":
        return [("FAIL", text)]
    return [("warn", f"{text} A Bot API server of your own takes this one only with --local.")]


async def _redis(settings: Settings) -> AsyncIterator[Finding]:
    if url := await bots_redis(settings):
        if settings.telegram_bot_token:  # the keys are named after the bot
            async with open_database(url, settings.bot_id) as database:
                risks = await upkeep.risks(database)
                stored_format = await database.read(upkeep.stored_format())
            yield "ok", "Redis answers." if risks else "Redis answers, and shows no setting that loses data."
            for risk in risks:
                yield "warn", risk
            if stored_format < FORMAT:
                yield "warn", f"The data has format {stored_format}. Back it up: the next start migrates it."
        return
    folder = settings.data_dir.resolve() / "redis"
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise SetupError(f"Cannot keep data in {folder.parent}. Set another DATA_DIR.")
    with tempfile.TemporaryDirectory() as temporary:
        async with embedded_server(Path(temporary)):
            yield "ok", f"The bot's own Redis starts, and will save each write in {folder.parent}."
    memory = machine.memory()
    yield "ok", f"Of the {memory >> 20:,} MB of memory here, it may fill {fitting_limit(memory) >> 20:,} MB."


async def _equipment(settings: Settings, model_checks: ModelChecks | None) -> AsyncIterator[Finding]:
    # A fallback would answer for a broken model, so it is tried as one more model.
    offered = [*settings.model_names, *filter(None, [settings.fallback_model])]
    without_fallback = settings.model_copy(update={"fallback_model": "", "models": offered})
    feature_tools = [tool for feature in all_features() for tool in feature.tools]
    async with equip(without_fallback, feature_tools) as (models, toolbox):
        defaults = await stored_defaults(settings)
        names = chat_models(settings, models, defaults)
        for key in defaults:
            name = key.removeprefix(ADDED)
            if key.startswith(ADDED) and name not in names:
                yield "warn", f"{name} was added with /model, but its server or key is no longer set."
        checks = model_checks(models, toolbox, names) if model_checks else _models(settings, models, names)
        async for finding in checks:
            yield finding
        for finding in _unused_tunings(settings, models, names):
            yield finding
        await toolbox.settled(TOOL_SOURCES_SECONDS)
        for finding in _sources(toolbox, bool(await bots_redis(settings))):
            yield finding
        for name in names:
            with suppress(ModelError):  # its own line has said so
                yield _tool_search(toolbox, name, await models.get(name).context_tokens())
        yield await _python(settings)
        async for finding in _services(settings, toolbox):
            yield finding


async def _models(settings: Settings, models: Models, names: Sequence[str]) -> AsyncIterator[Finding]:
    """Only the default model's failure keeps the bot from working, so any other's is a warning."""
    for name in dict.fromkeys(filter(None, [*names, settings.vision_model])):
        level, text = await try_model(models.get(name))
        if level == "FAIL" and name != names[0]:
            level = "warn"
        yield level, text
    if settings.transcribe_model:
        yield await _transcriber(models, settings.transcribe_model)
    if settings.image_model:
        yield await _untried(settings, models, "IMAGE_MODEL", settings.image_model)
    if settings.speech_model:
        yield await _untried(settings, models, "SPEECH_MODEL", settings.speech_model)


async def _python(settings: Settings) -> Finding:
    if settings.python_sandbox == "subset":
        return "ok", "run_python has only a subset of Python, as PYTHON_SANDBOX asks."
    fault = await sandbox_fault(hidden_from_code(settings))
    if not fault:
        return "ok", "run_python has full Python, and its sandbox passed its probes."
    if settings.python_sandbox == "native":
        return "FAIL", f"run_python cannot run code. {fault}"
    return "warn", f"run_python has only a subset of Python. {fault}"


def _unused_tunings(settings: Settings, models: Models, names: Sequence[str]) -> Iterator[Finding]:
    others = [settings.vision_model, settings.transcribe_model, settings.image_model, settings.speech_model]
    used = [models.locate(name) for name in [*names, *others] if name]
    for name in settings.model_settings:
        if models.locate(name) not in used:
            yield "warn", f"MODEL_SETTINGS names {name}, which no other setting does. Check its spelling."


async def stored_defaults(settings: Settings) -> dict[str, str]:
    """What bot admins have set for all chats, if the bot's Redis is up."""
    url = await bots_redis(settings) if settings.telegram_bot_token else None
    if url:
        with suppress(SetupError, Unavailable):  # its own line has said so
            async with open_database(url, settings.bot_id) as database:
                return (await database.read(choices.choices([choices.DEFAULTS])))[0]
    return {}


async def _transcriber(models: Models, name: str) -> Finding:
    if await listed_models(models.client, models.locate(name)[0]) is None:
        return "warn", f"The server of {name} lists no models. Check its address and key."
    return "ok", f"The server of {name} answers."


async def _untried(settings: Settings, models: Models, setting: str, name: str) -> Finding:
    """Checks a model by its server's list alone, since a picture or speech would cost money."""
    server, model_id = models.locate(name)
    listed = await listed_models(models.client, server)
    if listed is None:
        return "warn", f"{setting}: the server of {name} lists no models. Check its address and key."
    if model_id not in listed:
        return "warn", f"{setting}: the server does not list {name}. Check its name."
    priced = Prices(models, settings.image_model, settings.speech_model).micro_usd(name, Usage(1000, 1000))
    counted = "It has no known price, so it counts in tokens." if priced is None else "Its price is known."
    return "ok", f"{setting}: the server lists {name}. {counted}"


def _sources(toolbox: Toolbox, sees_sign_ins: bool) -> Iterator[Finding]:
    unseen = "" if sees_sign_ins else " A sign-in shows here only while the bot runs."
    asking = {f"mcp:{name}": name for name, asks in toolbox.sign_ins().items() if asks}
    for source, problem in ({BUILT_IN: ""} | toolbox.status()).items():
        tools = [tool for tool in toolbox.tools if tool.source == source]
        if tools or not problem:
            size = budget.request_bytes(tools)
            yield (
                "ok",
                f"Tools from {source}: {len(tools)}. Listed whole, they add {size:,} bytes to a request.",
            )
        if source in asking:
            remedy = f"As a bot admin, send /signin {asking[source]} to the bot in private."
            yield "warn", f"Tools from {source}: {problem}. {remedy}{unseen}"
        elif problem:
            yield "warn", f"Tools from {source}: {problem}"


def _tool_search(toolbox: Toolbox, model: str, context_tokens: int) -> Finding:
    allowed = budget.allowance(context_tokens)
    size = f"{model} has room for {context_tokens:,} tokens"
    if budget.fit(toolbox.tools, allowed):
        return "ok", f"{size}, so each request lists all these tools."
    return (
        "ok",
        f"{size}, so tool search applies: with all on, a request lists up to {allowed:,} bytes of them.",
    )


async def _services(settings: Settings, toolbox: Toolbox) -> AsyncIterator[Finding]:
    keyless = not (settings.searxng_url or settings.brave_api_key or settings.tavily_api_key)
    for tool in (tool for tool in toolbox.tools if tool.name in SAMPLES):
        if tool.name == "web_search" and keyless:
            yield "warn", "web_search scrapes, and may be blocked. Set SEARXNG_URL or a Brave or Tavily key."
            continue
        if tool.name == "wikipedia" and not settings.wikipedia_contact:
            yield "warn", NO_CONTACT
        try:
            await asyncio.wait_for(tool.run(SAMPLES[tool.name], Context()), tool.timeout)
            yield "ok", f"{tool.name} works."
        except Exception as error:
            remedy = "Check the network, HTTPS_PROXY and its address."
            yield "warn", f"{tool.name} fails. {remedy} A model would be told: {failure(tool, error)}"

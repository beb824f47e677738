"""The models and tools that the settings describe. The bot and the terminal share them."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import httpx

from agent import Tool
from agent.files.attachments import UploadReader, default_transcriber
from agent.hooks import logged
from agent.model import Model, Request, complete
from agent.models import Models, WithFallback
from agent.providers.request_fields import headers_for, merged
from agent.providers.sizes import UNREADABLE
from agent.providers.vendors import NO_ADDRESS, VENDORS, Server, Tuning
from agent.react import check_template
from agent.secrets import scrubber
from agent.tools.builtin import Services, builtin_tools
from agent.tools.calculator import calculator
from agent.toolsources.sign_in import TokenStore
from agent.toolsources.toolbox import Toolbox
from agent.transcript import Question, Reply
from bot import logs
from bot.errors import SetupError
from bot.settings import Settings

LIST_SECONDS = 10


@asynccontextmanager
async def equip(
    settings: Settings, more_tools: Sequence[Tool] = (), tokens: TokenStore | None = None
) -> AsyncIterator[tuple[Models, Toolbox]]:
    """Opens the models and the toolbox. With no `tokens`, it uses the sign-ins that the bot has made."""
    async with aclosing(open_models(settings)) as models, AsyncExitStack() as stack:
        if not tokens and settings.mcp_config:
            tokens = await _bots_tokens(settings, stack)
        services = Services(
            wikipedia_contact=settings.wikipedia_contact,
            searxng_url=settings.searxng_url,
            brave_api_key=settings.brave_api_key.get_secret_value(),
            tavily_api_key=settings.tavily_api_key.get_secret_value(),
            **cast(dict[str, Any], settings.service_urls),
        )
        built_in = builtin_tools(
            models.client, services, python_sandbox=settings.python_sandbox, hidden=hidden_from_code(settings)
        )
        tools = [*built_in, *more_tools, *_picture_tool(settings, models)]
        try:
            toolbox = Toolbox(
                tools,
                client=models.client,
                folder=settings.tools_dir,
                mcp_config=settings.mcp_config,
                openapi_config=settings.openapi_config,
                skills_dir=settings.skills_dir,
                no_approval=settings.tools_without_approval,
                secrets=settings.secrets,
                variables=settings.variables,
                tokens=tokens,
                on_secrets=logs.hide,
            )
        except ValueError as error:
            raise SetupError(str(error)) from None
        scrubber.current.set(toolbox.scrubber)
        async with toolbox:
            yield models, toolbox


def hidden_from_code(settings: Settings) -> list[Path]:
    return [folder for folder in (settings.data_dir, settings.tools_dir) if folder]


def servers_of(settings: Settings) -> dict[str, Server]:
    servers = {name: _vendor(settings, name, row) for name, row in VENDORS.items()} | settings.servers
    if settings.openai_base_url:
        key = settings.openai_api_key.get_secret_value()
        servers["openai"] = _server("OPENAI", Server(settings.openai_base_url), key)
    return servers


def providers(settings: Settings) -> list[str]:
    """Returns the names of the servers that the operator has set up."""
    named = {name.partition(":")[0] for name in settings.model_names}
    found = []
    for name, server in servers_of(settings).items():
        chosen = name in named or server != VENDORS.get(name)
        usable = server.base_url != NO_ADDRESS and (server.api_key or not server.key_variable)
        if chosen and usable:
            found.append(name)
    return found


async def listed_models(client: httpx.AsyncClient, server: Server) -> list[str] | None:
    """Returns the ids of a server's models, or None if it gives no list."""
    url = httpx.URL(server.url("/models"))
    if server.wire == "messages":  # it lists twenty unless told
        url = url.copy_add_param("limit", 1000)
    with suppress(*UNREADABLE):
        response = await client.get(url, headers=headers_for(server), timeout=LIST_SECONDS)
        listing = response.json()
        entries = listing if isinstance(listing, list) else listing["data"] or []
        return [str(entry["id"]).removeprefix("models/") for entry in entries]  # Gemini's ids start so
    return None


async def trial(model: Model) -> Reply:
    """One short request that calls for a tool. Raises ModelError, for which no fallback stands in."""
    request = Request("", [Question("Use the calculator to work out 1234 * 5678.")], [calculator])
    return await complete(model.model if isinstance(model, WithFallback) else model, request)


def open_models(settings: Settings) -> Models:
    servers = servers_of(settings)
    prefix, colon, _ = settings.model_names[0].partition(":")
    home = prefix if colon and prefix in servers else "openai"
    with _blaming("EXTRA_HEADERS"):
        servers[home] = replace(
            servers[home],
            context_tokens=settings.context_tokens or servers[home].context_tokens,
            extra_body=merged(servers[home].extra_body, settings.extra_body),
            headers=servers[home].headers | settings.extra_headers,
        )
    models = Models(
        servers,
        default=servers["openai"],
        protocol=settings.protocol,
        template=_template(settings),
        vision=settings.vision_model or None,
        fallback=settings.fallback_model or None,
        first_token_timeout=settings.first_token_timeout,
        stall_timeout=settings.stall_timeout,
        wrap=logged if settings.log_prompts else None,
        proxy=settings.machine_proxy or None,
        exempt=settings.exempt_from_proxy,
        tuning=Tuning(
            None, settings.max_reply_tokens, settings.reasoning_effort, voice=settings.speech_voice
        ),
        tunings=settings.model_settings,
    )
    _check_names(settings, models)
    return models


def _check_names(settings: Settings, models: Models) -> None:
    """Raises SetupError for a setting that names a model which cannot be used."""
    for name in filter(None, settings.model_settings):
        with _blaming("MODEL_SETTINGS"):
            models.locate(name)
    named = {
        "FALLBACK_MODEL": [settings.fallback_model],
        "TRANSCRIBE_MODEL": [settings.transcribe_model],
        "VISION_MODEL": [settings.vision_model],
        "MODEL": [settings.model],
        "MODELS": settings.models,
    }
    for setting, names in named.items():
        for name in filter(None, names):
            with _blaming(setting):
                models.get(name)
    if settings.speech_model:
        from agent.media.speech import check_speaker

        with _blaming("SPEECH_MODEL"):
            check_speaker(models, settings.speech_model)


async def bots_redis(settings: Settings) -> str | None:
    """Returns the address of the bot's Redis, if any. It starts none, which would lock the bot out."""
    from bot.store.embedded.server import running_server

    return settings.redis_url.get_secret_value() or await running_server(settings.data_dir)


async def _bots_tokens(settings: Settings, stack: AsyncExitStack) -> TokenStore:
    from bot.store.database import Database, open_database
    from bot.store.tokens import NoTokens, Tokens

    url = await bots_redis(settings) if settings.telegram_bot_token else None
    if not url:
        return NoTokens()
    opened: Database | None = None
    opening = asyncio.Lock()

    async def database() -> Database:
        nonlocal opened
        async with opening:
            if opened is None:
                opened = await stack.enter_async_context(open_database(url, settings.bot_id))
        return opened

    return Tokens(database)


def _picture_tool(settings: Settings, models: Models) -> list[Tool]:
    if not settings.image_model:
        return []
    from agent.media.pictures import picture_tool

    with _blaming("IMAGE_MODEL"):
        return [picture_tool(models, settings.image_model)]


@contextmanager
def _blaming(setting: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise SetupError(f"{setting}: {error}") from None


def upload_reader(settings: Settings, models: Models) -> UploadReader:
    transcriber = settings.transcribe_model or default_transcriber(models, settings.model_names[0])
    return UploadReader(models, transcriber, settings.vision_model or None)


def _vendor(settings: Settings, name: str, row: Server) -> Server:
    if name == "anthropic" and settings.anthropic_workspace_id:
        with _blaming("ANTHROPIC_WORKSPACE_ID"):
            row = replace(row, headers={"anthropic-workspace-id": settings.anthropic_workspace_id})
    key = settings.variables.get(row.key_variable or f"{name.upper()}_API_KEY")
    return _server(name.upper(), row, key, settings.variables.get(f"{name.upper()}_BASE_URL"))


def _server(vendor: str, row: Server, key: str | None, url: str | None = None) -> Server:
    with _blaming(f"{vendor}_BASE_URL or {vendor}_API_KEY"):
        return replace(row, api_key=key, base_url=url or row.base_url)


def _template(settings: Settings) -> str | None:
    if not settings.prompt_template_file:
        return None
    try:
        template = settings.prompt_template_file.read_text("utf-8-sig")
        check_template(template)
    except (OSError, ValueError) as error:
        raise SetupError(f"PROMPT_TEMPLATE_FILE: {error}") from None
    return template

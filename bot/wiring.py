"""The models and tools that the settings describe. The bot and the terminal share them."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager
from dataclasses import replace
from typing import Any, cast

from agent import Tool
from agent.attachments import UploadReader, default_transcriber
from agent.hooks import logged
from agent.models import Models
from agent.providers.outgoing import merged
from agent.providers.vendors import VENDORS, Server, Tuning
from agent.react import check_template
from agent.toolbox import Toolbox
from agent.tools.builtin import Services, builtin_tools
from bot import logs
from bot.errors import SetupError
from bot.settings import Settings


@asynccontextmanager
async def equip(settings: Settings, more_tools: Sequence[Tool] = ()) -> AsyncIterator[tuple[Models, Toolbox]]:
    async with aclosing(open_models(settings)) as models:
        services = Services(
            wikipedia_contact=settings.wikipedia_contact,
            searxng_url=settings.searxng_url,
            brave_api_key=settings.brave_api_key.get_secret_value(),
            tavily_api_key=settings.tavily_api_key.get_secret_value(),
            **cast(dict[str, Any], settings.service_urls),
        )
        tools = [*builtin_tools(models.client, services), *more_tools, *_picture_tool(settings, models)]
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
            )
        except ValueError as error:
            raise SetupError(str(error)) from None
        logs.hide(toolbox.secrets)
        async with toolbox:
            yield models, toolbox


def servers_of(settings: Settings) -> dict[str, Server]:
    servers = {name: _vendor(settings, name, row) for name, row in VENDORS.items()} | settings.servers
    if settings.openai_base_url:
        key = settings.openai_api_key.get_secret_value()
        servers["openai"] = _server("OPENAI", Server(settings.openai_base_url), key)
    return servers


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
        tuning=Tuning(None, settings.max_reply_tokens, settings.reasoning_effort),
        tunings=settings.model_settings,
    )
    named = {
        "MODEL_SETTINGS": list(settings.model_settings),
        "FALLBACK_MODEL": [settings.fallback_model],
        "TRANSCRIBE_MODEL": [settings.transcribe_model],
        "VISION_MODEL": [settings.vision_model],
        "MODEL": [settings.model],
        "MODELS": settings.models,
    }
    for setting, names in named.items():
        for name in filter(None, names):
            with _blaming(setting):
                (models.locate if setting == "MODEL_SETTINGS" else models.get)(name)
    if settings.speech_model:
        from agent.providers.speech import check_speaker

        with _blaming("SPEECH_MODEL"):
            check_speaker(models, settings.speech_model)
    return models


def _picture_tool(settings: Settings, models: Models) -> list[Tool]:
    if not settings.image_model:
        return []
    from agent.providers.pictures import picture_tool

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
    key = settings.variables.get(row.key_variable or f"{name.upper()}_API_KEY")
    return _server(name.upper(), row, key, settings.variables.get(f"{name.upper()}_BASE_URL"))


def _server(vendor: str, row: Server, key: str | None, url: str | None = None) -> Server:
    with _blaming(f"{vendor}_BASE_URL or {vendor}_API_KEY"):
        return replace(row, api_key=key, base_url=url or row.base_url)


def _template(settings: Settings) -> str | None:
    if not settings.prompt_template_file:
        return None
    try:
        check_template(template := settings.prompt_template_file.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SetupError(f"PROMPT_TEMPLATE_FILE: {error}") from None
    return template

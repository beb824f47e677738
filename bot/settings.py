"""Every setting, with its default and its checks."""

import hmac
import json
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, InitSettingsSource
from tzlocal import get_localzone

from agent.loop import INSTRUCTIONS, MAX_SECONDS
from agent.net.proxies import ADDRESS, HOW_TO_WRITE, Proxies, usual_form
from agent.providers.vendors import VENDORS, Effort, Server, Tuning, header_secrets
from agent.react import ProtocolName
from agent.secrets import credentials
from bot.environment import env_file, read_variables
from bot.errors import SetupError


class BadSetting(SetupError):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{name}: {problem}.")
        self.name = name


def _items(value: Any) -> Any:
    return re.findall(r"[^\s,]+", value) if isinstance(value, str) else value


def _ids(value: Any) -> Any:
    items = _items(value)
    for item in items:
        if not re.fullmatch(r"-?[0-9]+|\*", str(item)):
            raise ValueError(f"{item} is not a numeric id; the bot tells a stranger theirs when they write")
    return items


def _web_address(value: str) -> str:
    parts = urlsplit(value)
    if value and (parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0):
        raise ValueError("write a whole address, starting with http:// or https://")
    return value.rstrip("/")


def _proxy_address(value: str) -> str:
    if "://" in value:
        value = usual_form(value)
    if value and not ADDRESS.fullmatch(value):
        raise ValueError(HOW_TO_WRITE)
    return value


def _json(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError("write it as JSON, inside single quotes") from None


Json = BeforeValidator(_json)
Location = Annotated[Path, BeforeValidator(lambda path: os.path.expanduser(path))]  # noqa: PTH111
Names = Annotated[list[str], BeforeValidator(_items)]
Ids = Annotated[frozenset[int], BeforeValidator(_ids)]
IdsOrAll = Annotated[frozenset[int | Literal["*"]], BeforeValidator(_ids)]
Address = Annotated[str, AfterValidator(_web_address)]
Count = Annotated[int, Field(ge=0)]
Dollars = Annotated[float, Field(ge=0, le=1e9)]
Megabytes = Annotated[float, Field(gt=0, le=1e7)]
Seconds = Annotated[float, Field(gt=0)]
Service = Literal["geocoding_url", "forecast_url", "wikipedia_url", "brave_url", "tavily_url"]
Port = Annotated[int, Field(ge=1, le=65535)]


class Settings(BaseSettings):
    """The docstring under each field is its line in the manual, which `scripts/docs` writes."""

    variables: dict[str, str] = Field({}, repr=False)  # all that were read, for vendors' keys and `${NAME}`

    telegram_bot_token: SecretStr = SecretStr("")
    """The token from @BotFather."""
    telegram_api_url: Address = "https://api.telegram.org"
    """The root of the Bot API server. Files come from the same root."""
    telegram_proxy: SecretStr = SecretStr("")
    """An HTTP or SOCKS proxy, for Telegram alone."""

    model: str = ""
    """The default model: `provider:name`, or a bare name for the server at `OPENAI_BASE_URL`."""
    models: Names = []
    """Further models that /model offers, comma-separated."""
    fallback_model: str = ""
    """Asked when the chat's model is out of service."""
    transcribe_model: str = ""
    """For voice, named like `MODEL`; otherwise the default model's provider's, if it has one."""
    vision_model: str = ""
    """Describes images for a model that cannot see."""
    image_model: str = ""
    """Adds a tool that draws pictures. It is named like `MODEL`."""
    speech_model: str = ""
    """Lets a chat have voice notes answered with a voice note too. It is named like `MODEL`."""
    speech_voice: str = ""
    """One of that model's voices, by its provider's name for it; otherwise an English one."""
    openai_base_url: Address = ""
    """Any Chat Completions server."""
    openai_api_key: SecretStr = SecretStr("")
    """The key for that server, or for OpenAI."""
    anthropic_workspace_id: str = ""
    """The workspace that Anthropic's models are asked in. A key of a person or a service account needs it."""
    servers: Annotated[dict[str, Server], Json] = {}
    """Servers of your own, as JSON."""
    context_tokens: Annotated[int, Field(ge=1024)] | None = None
    """The context size of all models on the default model's server; otherwise each one's is found out."""
    max_reply_tokens: Annotated[int, Field(ge=16)] | None = None
    """The longest reply, reasoning included; otherwise 32,000, or what the model allows."""
    reasoning_effort: Annotated[Effort, BeforeValidator(str.lower)] | None = None
    """How hard models think: `none`, `low`, `medium`, `high`, `xhigh` or `max`; otherwise as each likes."""
    model_settings: Annotated[dict[str, Tuning], Json] = {}
    """Those three and a `price`, for single models, as in `{"groq:qwen3": {"context_tokens": 131072}}`."""
    extra_body: Annotated[dict[str, Any], Json] = {}
    """JSON that is added to each request to the default model's server."""
    extra_headers: Annotated[dict[str, str], Json] = Field({}, repr=False)
    """Headers for that server, as JSON. They are kept secret."""
    first_token_timeout: Seconds | None = None
    """Seconds to wait for a model to begin."""
    stall_timeout: Seconds | None = None
    """Seconds to wait for a model to go on."""
    protocol: Annotated[ProtocolName, BeforeValidator(str.lower)] = "auto"
    """How the model calls tools: `auto`, `native`, `choose`, `text` or `json`."""
    system_prompt: str = INSTRUCTIONS
    """What the model is told in every chat."""
    prompt_template_file: Location | None = None
    """A whole ReAct template for the text protocol."""
    max_steps: int = Field(10, ge=1, le=100)
    """Tool steps a question."""
    max_run_seconds: Seconds = MAX_SECONDS
    """The time after which a run starts no more steps, and answers with what it has."""
    window_tokens: int = Field(16_000, ge=1000)
    """The most that earlier turns take in a request. The turn under way may fill the model's context."""

    searxng_url: Address = ""
    """A SearXNG instance for `web_search`."""
    brave_api_key: SecretStr = SecretStr("")
    """A Brave Search key for `web_search`."""
    tavily_api_key: SecretStr = SecretStr("")
    """A Tavily key for `web_search`."""
    wikipedia_contact: str = ""
    """Your email address or site. Wikipedia allows more requests with one."""
    service_urls: Annotated[dict[Service, Address], Json] = {}
    """JSON that points the built-in tools at servers of your own, as in `{"forecast_url": "…"}`."""
    python_sandbox: Literal["auto", "native", "subset"] = "auto"
    """How `run_python` runs code: `native` is confined CPython; `auto` falls back to `subset`."""
    tools_dir: Location | None = None
    """A folder of Python files with `@tool` functions."""
    mcp_config: Location | None = None
    """A file in the usual `mcpServers` format."""
    openapi_config: Location | None = None
    """A file that lists OpenAPI specs."""
    skills_dir: Location | None = None
    """A folder of skills, each a `NAME/SKILL.md`."""
    tools_without_approval: Names = []
    """Tools whose calls need no approval, even beside outside text, comma-separated."""
    approval_seconds: Seconds = 3600
    """How long a call waits for approval."""

    admin_user_ids: Ids = frozenset()
    """Bot admins. With none, the console prints a link that makes one."""
    allowed_user_ids: IdsOrAll = frozenset()
    """Admitted users; `*` admits everyone."""
    allowed_chat_ids: IdsOrAll = frozenset()
    """Admitted groups; `*` admits them all."""
    user_daily_questions: Count = 100
    """A member's questions a day, across chats."""
    user_daily_usd: Dollars = 1
    """What a member may spend a day."""
    user_daily_tokens: Count = 2_000_000
    """A member's tokens a day on models whose price is unknown."""
    group_daily_questions: Count = 500
    """A group's questions a day."""
    group_daily_usd: Dollars = 3
    """What a group may spend a day."""
    group_daily_tokens: Count = 5_000_000
    """A group's tokens a day on models whose price is unknown."""
    bot_daily_questions: Count = 5000
    """The whole bot's questions a day."""
    bot_daily_usd: Dollars = 10
    """What the whole bot may spend a day."""
    bot_daily_tokens: Count = 20_000_000
    """The whole bot's tokens a day on models whose price is unknown."""
    user_stored_mb: Megabytes = 200
    """What a member's histories and files may take, across chats. Files get a quarter of each such cap."""
    group_stored_mb: Megabytes = 400
    """What a group's histories and files may take."""
    bot_stored_mb: Megabytes = 2000
    """What all histories and files may take, if the memory allows that much."""
    stale_seconds: Seconds = 3600
    """The age at which the bot asks before it answers a question."""
    timezone: ZoneInfo = Field(default_factory=get_localzone)
    """The default for chats, and where the quotas' day begins; otherwise the machine's."""

    redis_url: SecretStr = SecretStr("")
    """A server, Sentinel or Cluster of your own; otherwise the bot starts a server."""
    data_dir: Location = Path("data")
    """Where the bot's own server keeps its data."""
    retention_days: Annotated[float, Field(gt=0, le=1e5)] | None = None
    """Delete a conversation after this many days without a question; otherwise it is kept."""
    webhook_url: Address = ""
    """The public address that Telegram sends updates to; otherwise the bot polls."""
    webhook_secret: SecretStr = SecretStr("")
    """What Telegram must present with each update; otherwise it is derived from the token."""
    port: Port = 8080
    """The port that serves the path of `WEBHOOK_URL`."""
    metrics_port: Port | None = None
    """A port for `/healthz`, `/readyz` and `/metrics`."""
    listen_host: str = "127.0.0.1"
    """The address that those two ports listen on. The Docker image sets `0.0.0.0`."""
    log_format: Annotated[Literal["text", "json"], BeforeValidator(str.lower)] = "text"
    """`text`, or `json` for one object a line."""
    log_level: Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], BeforeValidator(str.upper)] = "INFO"
    """`DEBUG`, `INFO`, `WARNING` or `ERROR`."""
    log_prompts: bool = False
    """Log full prompts and raw replies, which hold people's messages."""

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], init_settings: Any, *_: Any, **__: Any
    ) -> tuple[InitSettingsSource, ...]:
        """The library's own sources would drop a `$` from a password, and pass over a broken line."""
        found = read_variables(NAMES, FROM_FILES, init_settings().get("variables", {}))
        values = {name.lower(): found[name] for name in FIELDS if name in found}
        return (InitSettingsSource(settings_cls, values | init_settings() | {"variables": found}),)

    @field_validator("telegram_bot_token")
    @classmethod
    def _token(cls, token: SecretStr) -> SecretStr:
        text = token.get_secret_value().removeprefix("bot")  # as it stands in an address
        if text and not re.fullmatch(r"[0-9]+:[A-Za-z0-9_-]+", text):
            raise ValueError("copy the whole token from @BotFather; it looks like 123456:ABC-def")
        return SecretStr(text)

    @field_validator("telegram_api_url")
    @classmethod
    def _root(cls, url: str) -> str:
        return re.sub(r"(?<!/)/bot([0-9]+:[\w-]+)?$", "", url)

    @field_validator("telegram_proxy")
    @classmethod
    def _proxy(cls, proxy: SecretStr) -> SecretStr:
        return SecretStr(_proxy_address(proxy.get_secret_value()))

    @field_validator("webhook_secret")
    @classmethod
    def _webhook_secret(cls, secret: SecretStr) -> SecretStr:
        text = secret.get_secret_value().strip()
        if not re.fullmatch(r"[A-Za-z0-9_-]{0,256}", text):
            raise ValueError("Telegram takes up to 256 of A-Z, a-z, 0-9, _ and -")
        return SecretStr(text)

    @property
    def webhook_key(self) -> str:
        """The webhook's secret. If none is set, every process derives the same one from the token."""
        token = self.telegram_bot_token.get_secret_value().encode()
        return self.webhook_secret.get_secret_value() or hmac.new(token, b"webhook", "sha256").hexdigest()

    @property
    def bot_id(self) -> int:
        if not self.telegram_bot_token:
            raise SetupError("TELEGRAM_BOT_TOKEN is not set. Get one from @BotFather and put it in .env.")
        return int(self.telegram_bot_token.get_secret_value().partition(":")[0])

    @cached_property
    def model_names(self) -> list[str]:
        """What a chat may use, the default first."""
        names = list(dict.fromkeys(filter(None, [self.model, *self.models])))
        if not names:
            raise SetupError("MODEL is not set. Put a model in .env, as in MODEL=ollama:qwen3:8b.")
        return names

    def variables_now(self) -> dict[str, str]:
        """Returns the variables, with what `.env` and the files of secrets have gained since."""
        return self.variables | read_variables(NAMES, FROM_FILES, {})

    @cached_property
    def machine_proxy(self) -> str:
        try:
            return Proxies(self.variables).https
        except ValueError as error:
            raise SetupError(str(error)) from None

    def exempt_from_proxy(self, url: str) -> bool:
        return Proxies(self.variables).exempt(url)

    @property
    def https_proxy(self) -> str | None:
        """The machine's proxy, if it applies to Telegram."""
        return None if self.exempt_from_proxy(self.telegram_api_url) else self.machine_proxy or None

    @cached_property
    def secrets(self) -> list[str]:
        """All that must reach no log, chat or model."""
        values = [value.get_secret_value() for _, value in self if isinstance(value, SecretStr)]
        found = [value for value in values if "://" not in value]
        found.append(self.webhook_key)
        found += [self.variables.get(f"{vendor.upper()}_API_KEY", "") for vendor in VENDORS]
        found += [secret for server in self.servers.values() for secret in server.secrets]
        found += header_secrets(self.extra_headers)
        found.append(self.telegram_bot_token.get_secret_value().partition(":")[2])
        addresses = [*values, self.openai_base_url, self.searxng_url, self.telegram_api_url]
        named = [("", address) for address in (*addresses, self.machine_proxy)]
        named += self.variables.items()
        named += env_file(NAMES).items()  # also those that the environment overrides
        # A local server's key is often a word such as "ollama", and hiding that would garble results.
        found = [secret for secret in found if secret and not credentials.is_word(secret)]
        return [*found, *credentials.in_variables(named)]


FIELDS = {name.upper(): field for name, field in Settings.model_fields.items() if name != "variables"}
NAMES = {*FIELDS, *(f"{vendor.upper()}_{end}" for vendor in VENDORS for end in ("API_KEY", "BASE_URL"))}
FROM_FILES = {name for name, field in FIELDS.items() if field.annotation is SecretStr}
FROM_FILES |= {
    "SERVERS",
    "EXTRA_HEADERS",
    "SYSTEM_PROMPT",
    *(name for name in NAMES if name.endswith("_API_KEY")),
}


def load_settings(**overrides: str) -> Settings:
    """`overrides` are variables, named as in `.env`."""
    try:
        return Settings(variables=overrides)
    except ValidationError as error:
        # Never the value itself, which may be a secret.
        fault = error.errors()[0]
        name = ".".join([str(fault["loc"][0]).upper(), *map(str, fault["loc"][1:])])
        problem = str(fault["ctx"]["error"]) if fault["type"] == "value_error" else fault["msg"]
        raise BadSetting(name, problem) from None

"""The description of a model server, and the table of the vendors that are known by name."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, PositiveInt, with_config

_ENDPOINT = re.compile(r"/(chat/completions|responses|messages)$")
_AZURE = re.compile(r"\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$")
NO_ADDRESS = "https://unset.invalid/v1"  # of a vendor that gives each customer their own

Effort: TypeAlias = Literal["none", "low", "medium", "high", "xhigh", "max"]
Need: TypeAlias = Literal[
    "reasoning_content", "thought_signature", "thought_summaries", "reasoning_object", "cache_marks",
    "prompt_cache",
]  # fmt: skip
Dollars: TypeAlias = Annotated[float, Field(ge=0, le=1e6)]


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Price:
    """A price in dollars for a million tokens. Cached tokens cost as much as other input, unless given."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    audio_hour: Dollars = 0  # for an hour of speech


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Tuning:
    """What the operator says of one model."""

    context_tokens: Annotated[int, Field(ge=1024)] | None = None
    max_reply_tokens: Annotated[int, Field(ge=16)] | None = None
    reasoning_effort: Effort | None = None
    price: Price | None = None
    voice: str | None = None  # of a speech model


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Server:
    """Where a model server is and how to talk to it. Making one checks and completes its address."""

    base_url: str  # /v1 is added unless the path holds a version or names a whole endpoint
    api_key: str | None = field(default=None, repr=False)
    wire: Literal["chat", "responses", "messages"] = "chat"
    context_tokens: PositiveInt | None = None
    extra_body: dict[str, Any] = field(default_factory=dict)
    max_concurrent: PositiveInt | None = None
    local: bool = False  # slow, and serves few requests at a time
    key_variable: str | None = None  # the setting that holds its key, if it needs one
    needs: tuple[Need, ...] = ()  # quirks that are known beforehand
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    usual_context: PositiveInt | None = None  # for a model whose size cannot be found out

    def __post_init__(self) -> None:
        url = urlsplit(self.base_url.strip())
        key = (self.api_key or "").strip()
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError("A base URL starts with http:// or https://, as in http://127.0.0.1:11434/v1.")
        if not (key.isascii() and key.isprintable()):
            raise ValueError("The API key holds a character that no key has, so copy it again.")
        for name, value in self.headers.items():
            if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and value.isascii() and value.isprintable()):
                raise ValueError('A header is a name and one line of ASCII, as in {"X-Team": "blue"}.')
        path = url.path.rstrip("/")
        if _AZURE.search(url.hostname) and _ENDPOINT.sub("", path) in ("", "/openai", "/openai/v1"):
            path = "/openai/v1"
            url = url._replace(query="")  # that API refuses an api-version
        if not re.search(r"/v\d", path) and not _ENDPOINT.search(path):
            path += "/v1"
        object.__setattr__(self, "base_url", url._replace(path=path).geturl())
        object.__setattr__(self, "api_key", key or None)

    @property
    def secrets(self) -> list[str]:
        return [*filter(None, [self.api_key]), *header_secrets(self.headers)]

    @property
    def hostname(self) -> str:
        return urlsplit(self.base_url).hostname or ""

    @property
    def on_azure(self) -> bool:
        """Whether it is Azure's common API. One deployment's own address is used as it is given."""
        return bool(_AZURE.search(self.hostname)) and urlsplit(self.base_url).path == "/openai/v1"

    @property
    def on_this_machine(self) -> bool:
        """Whether its models run here. A key suggests a gateway to someone else's."""
        return self.hostname in ("localhost", "127.0.0.1", "::1") and not self.api_key

    @property
    def bills_nothing(self) -> bool:
        """Whether it is the operator's own."""
        return self.local or self.on_this_machine

    def url(self, path: str) -> str:
        """Return the address of an endpoint such as "/models"."""
        url = urlsplit(self.base_url)
        return url._replace(path=_ENDPOINT.sub("", url.path) + path).geturl()

    def outside_api(self, path: str) -> str:
        """Return the address of one of the server's own pages, which are outside /v1."""
        url = urlsplit(self.url(""))
        return url._replace(path=url.path.removesuffix("/v1") + path).geturl()


def header_secrets(headers: dict[str, str]) -> list[str]:
    """Return each value that is long enough to be a key, with and without a first word such as Bearer."""
    candidates = []
    for value in map(str.strip, headers.values()):
        _, _, after_first_word = value.partition(" ")
        candidates += [value, after_first_word]
    return [candidate for candidate in candidates if len(candidate) >= 8]


# Context sizes are cautious figures for a vendor's whole range. These servers report an overflow.
_HOSTED: list[tuple[str, str, int, dict[str, Any]]] = [
    ("openai", "api.openai.com/v1", 128_000, {"wire": "responses", "needs": ("prompt_cache",)}),
    ("anthropic", "api.anthropic.com/v1", 200_000, {"wire": "messages"}),
    ("dashscope", "dashscope-intl.aliyuncs.com/compatible-mode/v1", 30_000, {}),
    ("deepseek", "api.deepseek.com", 128_000, {"needs": ("reasoning_content",)}),
    (
        "gemini",
        "generativelanguage.googleapis.com/v1beta/openai",
        128_000,
        {"needs": ("thought_signature", "thought_summaries")},
    ),
    ("openrouter", "openrouter.ai/api/v1", 32_000, {"needs": ("reasoning_object", "cache_marks")}),
    ("groq", "api.groq.com/openai/v1", 32_000, {}),
    ("mistral", "api.mistral.ai/v1", 32_000, {}),
    ("xai", "api.x.ai/v1", 128_000, {}),
    ("azure", NO_ADDRESS.removeprefix("https://"), 128_000, {}),
]
VENDORS = {
    name: Server(f"https://{address}", key_variable=f"{name.upper()}_API_KEY", usual_context=context, **more)
    for name, address, context, more in _HOSTED
} | {"ollama": Server("http://127.0.0.1:11434/v1", local=True)}
VENDOR_HOSTS = {row.hostname: name for name, row in VENDORS.items() if not row.local}
# Their lists of models give no sizes, so no question waits for one.
LIST_NO_SIZES = {VENDORS[name].hostname for name in ("openai", "dashscope", "deepseek", "gemini", "xai")}


class Listing(NamedTuple):
    context: int
    price: Price


# Models that setup suggests and the price list lacks, with the figures of LiteLLM's list.
UNLISTED = {
    (VENDORS["dashscope"].hostname, "qwen3.8-flash"): Listing(991_808, Price(0.15, 0.47, 0.016, 0.2)),
}

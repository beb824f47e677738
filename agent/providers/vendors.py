"""What there is to know about a server, and the servers that are known by name."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import ConfigDict, PositiveInt, with_config

_ENDPOINT = re.compile(r"/(chat/completions|responses|messages)$")


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Server:
    base_url: str  # /v1 is added unless the path holds a version or names a whole endpoint
    api_key: str | None = field(default=None, repr=False)
    wire: Literal["chat", "responses", "messages"] = "chat"
    context_tokens: PositiveInt | None = None
    extra_body: dict[str, Any] = field(default_factory=dict)
    max_concurrent: PositiveInt | None = None
    local: bool = False  # slow, and serves few requests at a time
    key_variable: str | None = None  # the setting that holds its key, if it needs one
    needs: tuple[Literal["reasoning_content", "thought_signature"], ...] = ()  # on every earlier reply

    def __post_init__(self) -> None:
        url, key = urlsplit(self.base_url.strip()), (self.api_key or "").strip()
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError("A base URL starts with http:// or https://, as in http://127.0.0.1:11434/v1.")
        if not (key.isascii() and key.isprintable()):
            raise ValueError("The API key holds a character that no key has, so copy it again.")
        path = url.path.rstrip("/")
        if not re.search(r"/v\d", path) and not _ENDPOINT.search(path):
            path += "/v1"
        object.__setattr__(self, "base_url", url._replace(path=path).geturl())
        object.__setattr__(self, "api_key", key or None)

    def url(self, path: str) -> str:
        """The address of an endpoint such as "/models"."""
        url = urlsplit(self.base_url)
        return url._replace(path=_ENDPOINT.sub("", url.path) + path).geturl()


# Context sizes are cautious figures for a vendor's whole range. These servers report an overflow.
_HOSTED: list[tuple[str, str, int, dict[str, Any]]] = [
    ("openai", "api.openai.com/v1", 128_000, {"wire": "responses"}),
    ("anthropic", "api.anthropic.com/v1", 200_000, {"wire": "messages"}),
    ("dashscope", "dashscope-intl.aliyuncs.com/compatible-mode/v1", 30_000, {}),
    ("deepseek", "api.deepseek.com", 128_000, {"needs": ("reasoning_content",)}),
    ("gemini", "generativelanguage.googleapis.com/v1beta/openai", 128_000, {"needs": ("thought_signature",)}),
    ("openrouter", "openrouter.ai/api/v1", 32_000, {}),
    ("groq", "api.groq.com/openai/v1", 32_000, {}),
    ("mistral", "api.mistral.ai/v1", 32_000, {}),
]
VENDORS = {
    name: Server(f"https://{address}", key_variable=f"{name.upper()}_API_KEY", context_tokens=context, **more)
    for name, address, context, more in _HOSTED
} | {"ollama": Server("http://127.0.0.1:11434/v1", local=True)}

"""The file that lists MCP servers, in the usual `mcpServers` format."""

from fnmatch import fnmatchcase
from typing import Any, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from agent.toolsources.config import MAX_TIMEOUT_SECONDS, Filled, Seconds


class OAuthClient(BaseModel):
    """A client that the operator has registered, for a server that does not let us register ourselves."""

    model_config = ConfigDict(coerce_numbers_to_str=True, alias_generator=to_camel, populate_by_name=True)

    client_id: Filled = ""
    client_secret: Filled = Field("", repr=False)
    issuer: Filled = ""
    scopes: list[Filled] | Filled | None = None
    redirect_uri: Filled = ""


class ServerEntry(BaseModel):
    """One server's settings. Unknown keys are ignored, as other programs add their own to this format."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    command: Filled = ""
    args: list[Filled] = []
    env: dict[str, Filled] = {}
    cwd: Filled = "."
    url: Filled = ""
    headers: dict[str, Filled] = {}
    type: str = ""
    disabled: bool = False
    trust_links: bool = False
    tools: list[str] = Field(["*"], validation_alias=AliasChoices("tools", "allowedTools", "includeTools"))
    oauth: OAuthClient = OAuthClient()
    timeout: Seconds = 60  # for one call
    excluded_tools: list[str] = []
    ask_tools: list[str] = []
    fault: str = ""  # why the entry cannot be used
    note: str = ""  # what the entry says that is not followed

    def offers(self, tool: str) -> bool:
        return _matches(tool, self.tools) and not _matches(tool, self.excluded_tools)

    def asks_for(self, tool: str) -> bool:
        """Whether calls need approval even if the server says that the tool only reads."""
        return _matches(tool, self.ask_tools)

    @property
    def may_sign_in(self) -> bool:
        return bool(self.url) and "authorization" not in map(str.lower, self.headers)

    @field_validator("oauth", mode="before")
    @classmethod
    def _not_a_switch(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {}

    @field_validator("tools", mode="before")
    @classmethod
    def _not_settings_by_tool(cls, value: Any) -> Any:
        return ["*"] if value is None or isinstance(value, dict) else value

    @field_validator("timeout", mode="before")
    @classmethod
    def _in_seconds(cls, value: Any) -> Any:
        """Some programs write milliseconds under the same key. No number past our limit can be seconds."""
        if isinstance(value, int | float) and value > MAX_TIMEOUT_SECONDS:
            return min(value / 1000, MAX_TIMEOUT_SECONDS)
        return value

    @model_validator(mode="before")
    @classmethod
    def _unread_if_disabled(cls, entry: Any) -> Any:
        return {"disabled": True} if isinstance(entry, dict) and entry.get("disabled") is True else entry

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if not self.disabled and bool(self.command) == bool(self.url):
            raise ValueError("give either a command or a url")
        if self.url and not self.url.startswith(("http://", "https://")):
            raise ValueError("the url must start with http:// or https://")
        return self


class ServersFile(BaseModel):
    servers: dict[str, ServerEntry] = Field(alias="mcpServers")


def _matches(tool: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(tool, pattern) for pattern in patterns)

"""Carries the library's calls to Telegram, as JSON unless they upload a file."""

import json
from typing import Any

import httpx
from telegram.error import NetworkError, TimedOut
from telegram.request import BaseRequest, RequestData

from agent.net.http import http_client, parsed_url

# Telegram sits out short flood waits before it answers. Giving up sooner would send a message twice.
READ_SECONDS = 30
USUAL_SECONDS = {"connect": 5, "write": 5, "read": READ_SECONDS}


class Connection(BaseRequest):
    def __init__(self, proxy: str | None) -> None:
        self._client = http_client(proxy=proxy, headers={"User-Agent": self.USER_AGENT})

    @property
    def read_timeout(self) -> float:
        return READ_SECONDS

    async def initialize(self) -> None:
        """Does nothing, since the first call connects."""

    async def shutdown(self) -> None:
        await self._client.aclose()

    async def do_request(  # type: ignore[override]
        self, url: str, method: str, request_data: RequestData | None = None, **timeouts: Any
    ) -> tuple[int, bytes]:
        seconds = {}
        for stage, usual in USUAL_SECONDS.items():
            given = timeouts[f"{stage}_timeout"]
            seconds[stage] = usual if given is self.DEFAULT_NONE else given
        try:
            response = await self._client.request(
                method, parsed_url(url), timeout=httpx.Timeout(None, **seconds), **_body(request_data)
            )
        except httpx.TimeoutException as error:
            raise TimedOut from error
        except httpx.HTTPError as error:
            raise NetworkError(f"httpx.{type(error).__name__}: {error}") from error
        return response.status_code, response.content


def _body(data: RequestData | None) -> dict[str, Any]:
    if not data:
        return {}
    if data.contains_files:
        return {"data": data.json_parameters, "files": data.multipart_data}
    content = json.dumps(data.parameters, ensure_ascii=False).encode(errors="replace")
    return {"content": content, "headers": {"Content-Type": "application/json"}}

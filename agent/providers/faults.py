"""Reading a server's error. Its body outranks its status."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from agent.model import Failure
from agent.providers.vendors import Server

# The first that matches decides.
_WORDINGS: list[tuple[Failure, str]] = [
    ("rate_limit", r"allocated quota exceeded|#token-limit"),  # DashScope codes this as insufficient_quota
    ("credit", r"insufficient_quota|credit.balance|spend_limit|usage_limit_exceeded|billoverdue|arrearage"),
    ("overflow", r"context_length_exceeded|maximum context length|prompt.(is.)?too.long"),
    ("overflow", r"exceeds? (the )?(available |model's )?context|maximum number of tokens allowed"),
    ("overflow", r"input tokens exceed|range of input length"),
    ("no_tools", r"not support (tool|function)(s| use| call)|support tool use|auto-tool-choice|--jinja"),
    ("no_tools", r"\b(tools|(tool|function) (calling|use))\W* (is|are) not (supported|enabled)"),
    ("no_vision", r"(image|vision|multi-?modal)[\w ]{0,20} (not|only) supported|not a multimodal model"),
    ("no_vision", r"support (image|vision|multi)|unknown variant .image_url|required for image input"),
    ("rejected", r"content_filter|content_policy|data_?inspection_?failed|flagged|invalid_prompt"),
    ("key", r"invalid_api_key|api key not valid|valid api key|authentication_error"),
    ("not_found", r"model_not_found|invalid.model|model not exist|not a valid model"),
    ("rate_limit", r"rate_limit|slow_down"),
]
_STATUSES: dict[int, Failure] = {
    401: "key", 402: "credit", 403: "key", 404: "not_found", 405: "not_found",
    408: "timeout", 413: "overflow", 429: "rate_limit",
}  # fmt: skip
# Addresses, host names, and anything long enough to be a key or an account's id.
_PRIVATE = re.compile(
    r"\w+://\S+|\b\d+(\.\d+){3}\S*|\[[\da-f:]+\]\S*|\b[\w.-]+:\d{2,5}\b|\b([a-z\d-]+\.)+[a-z]{2,}\b(?![_\[])"
    r"|\S*\*{3}\S*|(?=[\w-]*\d)[\w-]{24,}",
    re.ASCII,
)


@dataclass(eq=False)
class Fault(Exception):
    """One attempt's failure."""

    reason: Failure
    message: str = ""
    said: str = ""  # the whole error, in lower case
    parameter: str = ""  # the field that the server blames
    failed_generation: str | None = None  # a malformed call that Groq caught, which the model can mend
    wait: float | None = None

    def detail(self, server: Server) -> str:
        """Short, and fit for a chat."""
        text, url = self.message[:2000], urlsplit(server.base_url)
        for secret in filter(None, (server.api_key, url.password, url.hostname)):
            text = re.sub(rf"(?<![A-Za-z\d]){re.escape(secret)}(?![A-Za-z\d])", "…", text)
        text = " ".join(_PRIVATE.sub("…", text).encode(errors="replace").decode().split()).rstrip(".")
        return text if len(text) <= 160 else f"{text[:159]}…"


def fault_from(body: Any, status: int | None = None) -> Fault:
    """`body` is JSON, parsed or not, or any other text. An error inside a stream has no status."""
    with suppress(TypeError, ValueError):
        body = json.loads(body)
    error = body[0] if isinstance(body, list) and body else body
    error = (error.get("error") or error) if isinstance(error, dict) else error
    fields = error if isinstance(error, dict) else {"message": error}
    message = fields.get("message") or fields.get("detail") or ""
    said = json.dumps(error, ensure_ascii=False)[:10_000].lower()
    if status is None:
        code = fields.get("code")
        status = code if isinstance(code, int) else 400 if "invalid_request" in said else 500
    match fields:
        case {"metadata": {"raw": raw}} if raw:  # OpenRouter's own message is only "Provider returned error"
            return fault_from(raw, status)
    if not isinstance(message, str) or not message or message.lstrip().startswith("<"):
        message = f"error {status}"
    parameter = str(fields.get("param") or "")
    if place := re.search(r'"loc": \["body", "(\w+)"', said):  # Mistral, and other servers on FastAPI
        parameter, message = place[1], f"{message} in {place[1]}"
    usual: Failure = "unavailable" if status >= 500 else "rejected" if status >= 400 else "not_found"
    worded = (reason for reason, pattern in _WORDINGS if re.search(pattern, said))
    reason = next(worded, _STATUSES.get(status, usual))
    if status == 413 and reason == "rate_limit":  # Groq: the request alone is over the limit for a minute
        reason = "overflow"
    failed = str(fields.get("failed_generation") or "") if fields.get("code") == "tool_use_failed" else None
    return Fault(reason, message, said, parameter, failed)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks us to wait."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None

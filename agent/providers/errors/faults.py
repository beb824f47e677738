"""Reads a server's error as a Fault. What its body says counts for more than its HTTP status."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import httpx

from agent.model import Failure
from agent.providers.vendors import Server

# The first that matches decides.
_WORDINGS: list[tuple[Failure, str]] = [
    ("rate_limit", r"allocated quota exceeded|#token-limit"),  # DashScope codes this as insufficient_quota
    ("credit", r"insufficient_quota|credit.balance|spend_limit|usage_limit_exceeded|billoverdue|arrearage"),
    ("credit", r"(reached|exceeded|hit) your [\w ]{0,30}(usage|spend\w*) (limit|cap)|billing.hard.limit"),
    ("credit", r"(credits?|balance|funds) (is |are |has been |have been )?(depleted|exhausted|too low)"),
    ("credit", r"(insufficient|out of|not enough|more|all available).(credit|balance|funds)|余额不足"),
    ("credit", r"budget.(has been )?exceeded|exceeded.budget|spending (limit|cap)"),
    ("overflow", r"context_length_exceeded|maximum (context|prompt|input|model) (length|limit|size)"),
    ("overflow", r"(prompt|input|context|conversation).(is.)?too.(long|large)|request too large"),
    ("overflow", r"(exceed(s|ed)?|(greater|longer|larger) than|overflows) [\w' ]{0,30}context(?! deadline)"),
    ("overflow", r"context.(window|length|size|limit).(has been |is |was )?(exceed|overflow|full)"),
    ("overflow", r"maximum number of tokens allowed|input tokens exceed|range of input length|n_keep"),
    ("overflow", r"trying to keep the first|reduce the length of|too many (input|prompt) tokens"),
    ("overflow", r"tokens \+ .max_new_tokens|exceeded model token limit|prompt token count of \d+ exceeds"),
    ("no_tools", r"not support (tool|function)(s| use| call)|support tool use|auto-tool-choice|--jinja"),
    ("no_tools", r"\b(tools|(tool|function) (calling|use))\W* (is|are) not (supported|enabled)"),
    ("no_vision", r"(image|vision|multi-?modal)[\w ]{0,20} (not|only) supported|not a multimodal model"),
    ("no_vision", r"support (image|vision|multi)|unknown variant .image_url|required for image input"),
    ("no_vision", r"\b(image|vision|multi-?modal)[\w ]{0,24} (not (enabled|allowed|available)|unsupported)"),
    (
        "no_vision",
        r"content\W* (must|should) be a (valid )?string|text.only|(accept|process) image inputs?\b",
    ),
    ("no_vision", r"unexpected item type in content|content.type is invalid|unsupported content type"),
    ("rejected", r"roles must alternate|system role not|single tool.call"),  # a template's, often as a 500
    ("rejected", r"content_filter|content_policy|data_?inspection_?failed|flagged|invalid_prompt"),
    ("key", r"invalid_api_key|api key not valid|valid api key|authentication_error"),
    ("not_found", r"model_not_found|invalid.model|model not exist|not a valid model"),
    ("rate_limit", r"rate_limit|slow_down"),
]
_STATUSES: dict[int, Failure] = {
    401: "key", 402: "credit", 403: "key", 404: "not_found", 405: "not_found",
    408: "timeout", 413: "overflow", 429: "rate_limit",
}  # fmt: skip
# A reply that the server could not read, which the model can mend: Groq, Ollama and llama.cpp.
_UNPARSED = re.compile(
    r"tool_use_failed|output_parse_failed|failed_generation|(error parsing|failed to parse) tool.call"
    r"|generated output that could not be parsed"
)
# Causes that have no reason of their own, but are plainly not the request's size.
_NOT_SIZE = re.compile(
    r"schema|signature|overloaded|capacity|permission|region|location|policy|safety|moderat"
    r"|\b(unsupported|unknown|unrecognized) (param|field|request arg|value)|extra inputs"
)
# Addresses, host names, and anything long enough to be a key or an account's id.
_PRIVATE = re.compile(
    r"\w+://\S+|\b\d+(\.\d+){3}\S*|\[[\da-f:]+\]\S*|\b[\w.-]+:\d{2,5}\b|\b([a-z\d-]+\.)+[a-z]{2,}\b(?![_\[])"
    r"|\S*\*{3}\S*|(?=[\w-]*\d)[\w-]{24,}",
    re.ASCII,
)


@dataclass(eq=False)
class Fault(Exception):
    """The failure of one attempt. It becomes a ModelError if no further attempt succeeds."""

    reason: Failure
    message: str = ""
    said: str = ""  # the whole error, in lower case
    parameter: str = ""  # the field that the server blames
    failed_generation: str | None = None  # a malformed reply that the server caught
    wait: float | None = None
    vague: bool = False  # nothing in it rules out that the request was too large

    @property
    def final_reason(self) -> Failure:
        """The reason to report once no more tries are made."""
        long_wait = (self.wait or 0) > 60
        if self.reason == "rate_limit" and long_wait and re.search(r"per.?day", self.said):
            return "daily_limit"
        return self.reason

    def detail(self, server: Server) -> str:
        """Return the server's message, shortened and without keys or addresses, so that a chat may see it."""
        text = self.message[:2000]
        url = urlsplit(server.base_url)
        for secret in filter(None, (*server.secrets, url.password, url.hostname)):
            text = re.sub(rf"(?<![A-Za-z\d]){re.escape(secret)}(?![A-Za-z\d])", "…", text)
        text = _PRIVATE.sub("…", text).encode(errors="replace").decode()
        text = " ".join(text.split()).rstrip(".")
        return text if len(text) <= 160 else f"{text[:159]}…"


def refusal(response: httpx.Response) -> Fault:
    """Make a Fault of an error response whose body has been read."""
    fault = fault_from(response.text, response.status_code)
    wait = retry_after(response.headers)
    if wait is not None and fault.wait != math.inf:
        fault.wait = wait
    return fault


def fault_from(body: Any, status: int | None = None) -> Fault:
    """Make a Fault of JSON, parsed or not, or of any other text. An error inside a stream has no status."""
    error = _error_in(body)
    fields = error if isinstance(error, dict) else {"message": error}
    said = json.dumps(_without_echo(error), ensure_ascii=False)[:10_000].lower()
    if status is None:
        status = _implied_status(fields, said)
    match fields:
        case {"metadata": {"raw": raw}} if raw:  # OpenRouter's own message is only "Provider returned error"
            return fault_from(raw, status)

    message = fields.get("message") or fields.get("detail") or ""
    if not isinstance(message, str) or not message or message.lstrip().startswith("<"):
        message = f"error {status}"
    parameter = str(fields.get("param") or "")
    if place := re.search(r'"loc": \["body", "(\w+)"', said):  # Mistral, and other servers on FastAPI
        parameter = place[1]
        message = f"{message} in {parameter}"

    worded = next((reason for reason, pattern in _WORDINGS if re.search(pattern, said)), None)
    reason = worded or _reason_of_status(status)
    if status == 413 and reason == "rate_limit":  # the request alone is over the limit for a minute
        reason = "overflow"
    if status == 429 and reason == "overflow" and "request too large" not in said:
        reason = "rate_limit"  # "too many tokens" for this minute

    failed_generation = str(fields.get("failed_generation") or "") if _UNPARSED.search(said) else None
    blames_text = re.match(r"$|messages|input|prompt", parameter) and not _NOT_SIZE.search(said)
    unspecific_status = status in (400, 422, 500) or status >= 600
    vague = not worded and bool(blames_text) and unspecific_status
    return Fault(reason, message, said, parameter, failed_generation, _stated_wait(said), vague)


def _error_in(body: Any) -> Any:
    """Unwrap the error, which servers put in a list, under the key "error", or in neither."""
    with suppress(TypeError, ValueError):
        body = json.loads(body)
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict):
        return body.get("error") or body
    return body


def _implied_status(fields: Mapping[str, Any], said: str) -> int:
    code = fields.get("code")
    if isinstance(code, int):
        return code
    return 400 if "invalid_request" in said else 500


def _reason_of_status(status: int) -> Failure:
    if status in _STATUSES:
        return _STATUSES[status]
    if status >= 500:
        return "unavailable"
    return "rejected" if status >= 400 else "not_found"


def _without_echo(error: Any) -> Any:
    """Drop the request that a validation error quotes, so that its words are not taken for the server's."""
    if isinstance(error, dict):
        return {key: _without_echo(value) for key, value in error.items() if key != "input"}
    return [_without_echo(item) for item in error] if isinstance(error, list) else error


def _stated_wait(said: str) -> float | None:
    """Return the seconds that an error's words ask us to wait, or infinity for a day's quota.

    Gemini names a short wait even then.
    """
    said = said.replace("millisecond", "ms")
    if re.search(r"quotaid\W+[\w-]*perday", said):
        return math.inf
    stated = re.search(r"(?:retrydelay\W+|(?:retry|again) (?:in|after) )((?:\d+(?:\.\d+)? ?[hms]+)+)", said)
    if stated:
        units = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
        return sum(float(n) * units[unit] for n, unit in re.findall(r"([\d.]+) ?(ms|[hms])", stated[1]))
    return math.inf if re.search(r"per.day", said) else None


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that the response's headers ask us to wait."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None

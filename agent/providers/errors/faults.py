"""Reads a server's error as a Fault. What its body says counts for more than its HTTP status."""

import html
import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from agent.model import Cause, Failure, ModelError
from agent.providers.errors.cleaning import cleaned
from agent.providers.errors.wordings import Figures, recognise
from agent.providers.vendors import Server

_STATUSES: dict[int, Failure] = {
    401: "key", 402: "credit", 403: "forbidden", 404: "not_found", 405: "not_found",
    408: "timeout", 413: "overflow", 429: "rate_limit", 451: "region",
    502: "unavailable", 503: "unavailable", 504: "unavailable", 529: "unavailable",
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
# Where an error quotes the request: in these fields, or in the text of a Python server's validation error.
_ECHO_FIELDS = ("input", "flagged_input")
_ECHO = re.compile(r"('input': |input_value=).*", re.DOTALL)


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
    cause: Cause = ""
    figures: Figures = field(default_factory=Figures)
    phrase: str = ""  # the known words that state those figures

    def doubt_figures(self, sent: str) -> None:
        """Forget figures whose words are also in the request, since the server may only be quoting it."""
        if _letters_and_digits(self.phrase) in _letters_and_digits(sent):
            self.figures = Figures()

    @property
    def final_reason(self) -> Failure:
        """The reason to report once no more tries are made."""
        wait = self.wait or 0
        for_the_day = wait > 3600 or (wait > 60 and re.search(r"per.?day", self.said))
        if self.reason == "rate_limit" and for_the_day:
            return "daily_limit"
        return self.reason

    def detail(self, server: Server) -> str:
        """Return the server's words, cleaned for whoever will read them."""
        about_the_question = self.reason == "rejected" and not self.cause
        return cleaned(self.message, server, for_anyone=about_the_question)

    def error(self, model: str, server: Server) -> ModelError:
        """Return the error to raise once no more tries are made."""
        vague = self.vague and self.wait is None
        return ModelError(self.final_reason, model, self.detail(server), cause=self.cause, vague=vague)


def refusal(response: httpx.Response) -> Fault:
    """Make a Fault of an error response whose body has been read."""
    fault = fault_from(response.text, response.status_code)
    wait = retry_after(response.headers)
    if wait is not None and fault.wait != math.inf:
        fault.wait = wait
    return fault


def fault_from(body: Any, status: int | None = None) -> Fault:
    """Make a Fault of JSON, parsed or not, or of any other text. An error inside a stream has no status."""
    error = _without_echo(_error_in(body))
    fields = error if isinstance(error, dict) else {"message": error}
    said = json.dumps(error, ensure_ascii=False)[:10_000].lower()
    if status is None:
        status = _implied_status(fields, said)
    match fields:
        case {"metadata": {"raw": raw}} if raw:  # OpenRouter's own message is only "Provider returned error"
            return fault_from(raw, status)

    message = _message_in(fields) or f"error {status}"
    parameter = str(fields.get("param") or "")
    if place := re.search(r'"loc": \["body", "(\w+)"', said):  # Mistral, and other servers on FastAPI
        parameter = place[1]

    wording, figures, phrase = recognise(said)
    reason = wording.reason if wording else _reason_of_status(status)
    if status == 413 and reason == "rate_limit" and not figures.reply:  # too large for any one minute
        reason = "overflow"
    if status == 429 and reason == "overflow" and figures == Figures():
        reason = "rate_limit"  # "too many tokens" for this minute
    cause: Cause = wording.cause if wording else ""
    if not wording and status not in _STATUSES:
        cause = "unknown"

    failed_generation = str(fields.get("failed_generation") or "") if _UNPARSED.search(said) else None
    blames_text = re.match(r"$|messages|input|prompt", parameter) and not _NOT_SIZE.search(said)
    unspecific_status = status in (400, 422, 500) or status >= 600
    vague = not wording and bool(blames_text) and unspecific_status
    wait = _stated_wait(said)
    return Fault(reason, message, said, parameter, failed_generation, wait, vague, cause, figures, phrase)


def _letters_and_digits(text: str) -> str:
    return re.sub(r"[^a-z\d]", "", text.lower())


def _message_in(fields: Mapping[str, Any]) -> str:
    """Return an error's sentence, or a web page's title or heading, or else whatever the error holds."""
    message = fields.get("message") or fields.get("detail")
    if not message:
        message = {name: value for name, value in fields.items() if value}
    if not isinstance(message, str):
        return json.dumps(message, ensure_ascii=False) if message else ""
    if not message.lstrip().startswith("<") or "</" not in message:
        return message
    title = re.search(r"<(?:title|h1)[^<>]*>([^<]+)", message, re.IGNORECASE)
    return html.unescape(title[1]) if title else ""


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
    if re.fullmatch(r"[45]\d\d", str(code)):  # LiteLLM writes it as text
        return int(str(code))
    if fields.get("type") == "permission_error":
        return 403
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
        return {key: _without_echo(value) for key, value in error.items() if key not in _ECHO_FIELDS}
    if isinstance(error, list):
        return [_without_echo(item) for item in error]
    return _ECHO.sub("…", error) if isinstance(error, str) else error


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

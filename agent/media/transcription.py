"""Speech to text, on any server that has /audio/transcriptions."""

import asyncio
import math
from dataclasses import replace

import httpx

from agent.meter import Attempt, metered
from agent.model import ModelError
from agent.models import Models
from agent.providers.errors.faults import Fault, refusal
from agent.providers.remote import BACKOFF, LONGEST_WAIT, UNREACHED
from agent.providers.request_fields import headers_for
from agent.providers.vendors import VENDORS
from agent.providers.wires.wire import stated_cost
from agent.transcript import Usage, well_formed

DEFAULTS = {"openai": "gpt-transcribe", "groq": "whisper-large-v3-turbo", "mistral": "voxtral-mini-latest"}
TIMEOUT = httpx.Timeout(300, connect=10)
TOKENS_A_SECOND = 25  # what speech counts as where a server reports no tokens
SPARSEST, DENSEST = 2_000, 40_000  # bytes a second of compressed speech


def default_transcriber(models: Models, model_name: str) -> str | None:
    """A speech model on that model's own server, if the server is known to have one."""
    server, model_id = models.locate(model_name)
    known = {VENDORS[vendor].base_url: speech for vendor, speech in DEFAULTS.items()}
    return model_name.removesuffix(model_id) + known[server.base_url] if server.base_url in known else None


async def transcribe(
    models: Models, name: str, audio: bytes, extension: str, stated_seconds: float = 0
) -> str:
    """Raises ModelError."""
    server, model_id = models.locate(name)
    file = f"audio.{extension}", audio, f"audio/{'mpeg' if extension == 'mp3' else extension}"
    # The sender states the length, so it is believed only as far as the size bears it out.
    length = max(stated_seconds, len(audio) / DENSEST) if stated_seconds else len(audio) / SPARSEST
    pauses = iter(BACKOFF)
    while True:
        attempt = Attempt(name, _by_length(length))
        try:
            async with metered(attempt):
                try:
                    response = await models.client.post(
                        server.url("/audio/transcriptions"),
                        headers=headers_for(server),
                        data={"model": model_id},
                        files={"file": file},
                        timeout=TIMEOUT,
                    )
                except UNREACHED:
                    attempt.free = True
                    raise
                attempt.answered_with(response.status_code)
                words, used, seconds = _heard(response)
                told = used if used.input_tokens else _by_length(seconds or length)
                attempt.reported = replace(told, audio_seconds=seconds or length, usd=used.usd)
                attempt.finished = True
            return words
        except httpx.ReadTimeout:
            fault = Fault("timeout")
        except httpx.HTTPError:
            fault = Fault("unavailable", "no connection")
        except (ValueError, TypeError, LookupError, AttributeError):
            fault = Fault("unavailable", "its reply could not be read")
        except Fault as refused:
            fault = refused
        pause = next(pauses, None) if fault.reason in ("unavailable", "rate_limit") else None
        if pause is None or (fault.wait or 0) > LONGEST_WAIT:
            raise ModelError(fault.final_reason, name, fault.detail(server))
        await asyncio.sleep(pause if fault.wait is None else fault.wait)


def _by_length(seconds: float) -> Usage:
    return Usage(math.ceil(seconds * TOKENS_A_SECOND), audio_seconds=seconds)


def _heard(response: httpx.Response) -> tuple[str, Usage, float]:
    if not response.is_success:
        raise refusal(response)
    body = response.json()
    used = body.get("usage") or {}
    usage = Usage(
        int(used.get("input_tokens") or 0), int(used.get("output_tokens") or 0), usd=stated_cost(used)
    )
    seconds = used.get("seconds") or used.get("prompt_audio_seconds") or body.get("duration") or 0
    return well_formed(body["text"]).strip(), usage, float(seconds)

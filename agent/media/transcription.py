"""Speech to text, on any server that has /audio/transcriptions."""

import math
from dataclasses import replace
from urllib.parse import quote

import httpx

from agent.media.posting import wait_to_retry
from agent.meter import Attempt, metered
from agent.models import Models
from agent.providers.errors.faults import Fault, refusal
from agent.providers.remote import BACKOFF, UNREACHED
from agent.providers.request_fields import headers_for
from agent.providers.vendors import VENDORS, Server
from agent.providers.wires.wire import stated_cost
from agent.transcript import Usage, well_formed

DEFAULTS = {"openai": "gpt-transcribe", "groq": "whisper-large-v3-turbo", "mistral": "voxtral-mini-latest"}
AZURE_VERSION = "2025-03-01-preview"  # earlier ones have only Whisper
TIMEOUT = httpx.Timeout(300, connect=10)
TOKENS_A_SECOND = 25  # what speech counts as where a server reports no tokens
# The bytes that a second of compressed speech takes.
MIN_BYTES_A_SECOND = 2_000
MAX_BYTES_A_SECOND = 40_000


def default_transcriber(models: Models, model_name: str) -> str | None:
    """Name a speech model on that model's own server, if the server is known to have one."""
    server, model_id = models.locate(model_name)
    known = {VENDORS[vendor].base_url: speech for vendor, speech in DEFAULTS.items()}
    return model_name.removesuffix(model_id) + known[server.base_url] if server.base_url in known else None


async def transcribe(
    models: Models, name: str, audio: bytes, extension: str, stated_seconds: float = 0
) -> str:
    """Return the words that the model `name` hears in the audio. Raise ModelError on failure."""
    server, model_id = models.locate(name)
    file = f"audio.{extension}", audio, f"audio/{'mpeg' if extension == 'mp3' else extension}"
    # The sender states the length, so it is believed only as far as the size bears it out.
    if stated_seconds:
        length = max(stated_seconds, len(audio) / MAX_BYTES_A_SECOND)
    else:
        length = len(audio) / MIN_BYTES_A_SECOND
    url, headers = _endpoint(server, model_id)
    pauses = iter(BACKOFF)
    while True:
        attempt = Attempt(name, _by_length(length))
        try:
            async with metered(attempt):
                try:
                    response = await models.client.post(
                        url,
                        headers=headers,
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
        await wait_to_retry(fault, pauses, name, server)


def _endpoint(server: Server, model_id: str) -> tuple[str, httpx.Headers]:
    """Azure transcribes only at a deployment's own address, where a key has a header of its own."""
    if not server.on_azure:
        return server.url("/audio/transcriptions"), headers_for(server)
    path = f"/deployments/{quote(model_id, safe='')}/audio/transcriptions"
    headers = httpx.Headers({"api-key": server.api_key} if server.api_key else {})
    headers.update(server.headers)
    return f"{server.outside_api(path)}?api-version={AZURE_VERSION}", headers


def _by_length(seconds: float) -> Usage:
    return Usage(math.ceil(seconds * TOKENS_A_SECOND), audio_seconds=seconds)


def _heard(response: httpx.Response) -> tuple[str, Usage, float]:
    """Return a response's words, the tokens that it reports, and the audio's seconds or 0."""
    if not response.is_success:
        raise refusal(response)
    body = response.json()
    used = body.get("usage") or {}
    usage = Usage(
        int(used.get("input_tokens") or 0), int(used.get("output_tokens") or 0), usd=stated_cost(used)
    )
    seconds = used.get("seconds") or used.get("prompt_audio_seconds") or body.get("duration") or 0
    return well_formed(body["text"]).strip(), usage, float(seconds)

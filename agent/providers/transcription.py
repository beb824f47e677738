"""Speech to text, on any server that has /audio/transcriptions."""

import asyncio

import httpx

from agent.model import ModelError
from agent.models import Models
from agent.providers.faults import Fault, refusal
from agent.providers.outgoing import headers_for
from agent.providers.remote import BACKOFF, LONGEST_WAIT
from agent.providers.vendors import VENDORS
from agent.transcript import Usage, well_formed

DEFAULTS = {"openai": "gpt-transcribe", "groq": "whisper-large-v3-turbo", "mistral": "voxtral-mini-latest"}
TIMEOUT = httpx.Timeout(300, connect=10)


def default_transcriber(models: Models, model_name: str) -> str | None:
    """A speech model on that model's own server, if the server is known to have one."""
    server, model_id = models.locate(model_name)
    known = {VENDORS[vendor].base_url: speech for vendor, speech in DEFAULTS.items()}
    return model_name.removesuffix(model_id) + known[server.base_url] if server.base_url in known else None


async def transcribe(models: Models, name: str, audio: bytes, extension: str) -> tuple[str, Usage, float]:
    """The words, then the tokens and the seconds of audio, as far as the server tells. Raises ModelError."""
    server, model_id = models.locate(name)
    file = f"audio.{extension}", audio, f"audio/{'mpeg' if extension == 'mp3' else extension}"
    pauses = iter(BACKOFF)
    while True:
        try:
            response = await models.client.post(
                server.url("/audio/transcriptions"),
                headers=headers_for(server),
                data={"model": model_id},
                files={"file": file},
                timeout=TIMEOUT,
            )
            return _heard(response)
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
            raise ModelError(fault.reason, name, fault.detail(server))
        await asyncio.sleep(pause if fault.wait is None else fault.wait)


def _heard(response: httpx.Response) -> tuple[str, Usage, float]:
    if not response.is_success:
        raise refusal(response)
    body = response.json()
    used = body.get("usage") or {}
    usage = Usage(int(used.get("input_tokens") or 0), int(used.get("output_tokens") or 0))
    seconds = used.get("seconds") or used.get("prompt_audio_seconds") or body.get("duration") or 0
    return well_formed(body["text"]).strip(), usage, float(seconds)

"""Strict /images/generations and /audio/speech, as each vendor has them.

studio = Studio("mistral")
async with FakeModel(routes=studio.routes) as model:
    ...  # a picture is PICTURE, and speech is mp3(text)
    assert studio.requests[0]["input"] == "Hello." and not studio.refusals
"""

import inspect
import io
from base64 import b64encode
from collections import deque

from aiohttp import web
from PIL import Image

from tests.fakes.model import Fail

Image.new("RGB", (8, 8), "teal").save(_out := io.BytesIO(), "JPEG")
PICTURE = _out.getvalue()
# The fields that each takes beside model, prompt and n.
PICTURE_FIELDS = {
    "openai": {"size", "quality", "output_format"},
    "azure": {"size", "quality", "output_format"},
    "xai": {"response_format"},
    "gemini": {"response_format"},
    "openrouter": set(),
    "local": {"size", "response_format"},
}
VOICES = {
    "openai": "alloy",
    "azure": "alloy",
    "openrouter": "af_heart",
    "local": "af_heart",
    "mistral": "en_paul_neutral",
}


OPENROUTER_VOICES = {"canopylabs/orpheus-3b": ["tara", "leo"]}


def mp3(text):
    return b"ID3" + text.encode()


class Studio:
    """A line of the script is a whole JSON body, bytes, a `Fail`, or an async function to wait for first."""

    def __init__(self, vendor="openai", *script, key=None):
        self.requests: list[dict] = []
        self.refusals: list[str] = []
        self.vendor, self._script, self._key = vendor, deque(script), key
        self.routes = [
            web.post("/v1/images", self._handle),
            web.post("/v1/images/generations", self._handle),
            web.post("/v1/audio/speech", self._handle),
        ]
        if vendor == "openrouter":
            self.routes.append(web.get("/api/v1/models", self._list))
            self.routes.append(web.post("/api/v1/audio/speech", self._handle))

    def script(self, *lines):
        self._script.extend(lines)

    async def _list(self, http):
        """OpenRouter lists its speech models only when it is asked for them."""
        listed = OPENROUTER_VOICES if http.query.get("output_modalities") == "speech" else {}
        entries = [{"id": name, "supported_voices": voices} for name, voices in listed.items()]
        return web.json_response({"data": entries})

    async def _handle(self, http):
        self.requests.append(body := await http.json())
        if self._key and http.headers.get("Authorization") != f"Bearer {self._key}":
            return self._refuse("Incorrect API key provided.", 401)
        pictures = "/v1/images" if self.vendor == "openrouter" else "/v1/images/generations"
        if http.path == pictures and self.vendor in PICTURE_FIELDS:
            usual = self._picture(body)
        elif http.path.endswith("/v1/audio/speech") and self.vendor in VOICES:
            usual = self._speech(body)
        else:
            return self._refuse("Not found.", 404)
        if isinstance(usual, str):
            return self._refuse(usual)
        line = self._script.popleft() if self._script else usual
        if inspect.iscoroutinefunction(line):
            await line()
            line = usual
        if isinstance(line, Fail):
            body = {"error": {"message": line.body}} if isinstance(line.body, str) else line.body
            return web.json_response(body, status=line.status, headers=line.headers)
        return (
            web.Response(body=line, content_type="audio/mpeg")
            if isinstance(line, bytes)
            else web.json_response(line)
        )

    def _picture(self, body):
        if unknown := body.keys() - {"model", "prompt", "n"} - PICTURE_FIELDS[self.vendor]:
            return f"Unknown parameter: '{min(unknown)}'."
        if not body.get("model") or not body.get("prompt"):
            return "A model and a prompt are required."
        usage = {
            "openai": {"input_tokens": 12, "output_tokens": 1056},
            "azure": {"input_tokens": 12, "output_tokens": 1056},
            "xai": {"cost_in_usd_ticks": 200_000_000},
            "openrouter": {"prompt_tokens": 9, "completion_tokens": 1290, "cost": 0.04},
        }.get(self.vendor)
        return {"created": 1, "data": [{"b64_json": b64encode(PICTURE).decode()}]} | (
            {"usage": usage} if usage else {}
        )

    def _speech(self, body):
        voice = "voice_id" if self.vendor == "mistral" else "voice"
        if unknown := body.keys() - {"model", "input", voice, "response_format"}:
            return f"Unknown parameter: '{min(unknown)}'."
        if not body.get("model") or not 0 < len(body.get("input", "")) <= 4096:
            return "A model and an input of up to 4096 characters are required."
        if body.get(voice) not in OPENROUTER_VOICES.get(body["model"], [VOICES[self.vendor]]):
            return f"Voice '{body.get(voice)}' not found."
        if body.get("response_format", "pcm" if self.vendor == "openrouter" else "mp3") != "mp3":
            return bytes(64)
        audio = mp3(body["input"])
        return {"audio_data": b64encode(audio).decode()} if self.vendor == "mistral" else audio

    def _refuse(self, message, status=400):
        self.refusals.append(message)
        return web.json_response(
            {"error": {"message": message, "type": "invalid_request_error"}}, status=status
        )

"""A strict /audio/transcriptions, as OpenAI documents it.

ears = Transcriber()
async with FakeModel(routes=ears.routes) as model:
    ...  # send samples.ogg("What time is it?"), or any audio after ears.script("What time is it?")
    assert ears.requests[0].filename == "audio.ogg" and not ears.refusals
"""

from collections import deque
from dataclasses import dataclass

from aiohttp import web

from tests.fakes.model import Fail

EXTENSIONS = ("flac", "mp3", "mp4", "mpeg", "mpga", "m4a", "ogg", "wav", "webm")


@dataclass
class Recording:
    model: str
    filename: str
    data: bytes


class Transcriber:
    """A line of the script is the words, a whole JSON body, or a `Fail`."""

    def __init__(self, *script, key=None, seconds=3, azure=False):
        self.requests: list[Recording] = []
        self.refusals: list[str] = []
        self.routes = [web.post("/v1/audio/transcriptions", self._handle)]
        if azure:
            self.routes = [web.post("/openai/deployments/{name}/audio/transcriptions", self._handle_azure)]
        self._script, self._key, self._seconds = deque(script), key, seconds

    def script(self, *lines):
        self._script.extend(lines)

    async def _handle(self, http):
        if self._key and http.headers.get("Authorization") != f"Bearer {self._key}":
            return self._refuse("Incorrect API key provided.", 401)
        return await self._transcribe(await http.post())

    async def _handle_azure(self, http):
        if "api-version" not in http.query:
            return self._refuse("Resource not found", 404)
        if "Authorization" in http.headers or http.headers.get("api-key") != self._key:
            return self._refuse("Access token is missing or invalid.", 401)
        return await self._transcribe(dict(await http.post()) | {"model": http.match_info["name"]})

    async def _transcribe(self, form):
        if not isinstance(file := form.get("file"), web.FileField) or not form.get("model"):
            return self._refuse("A file and a model are required.")
        with file.file:
            self.requests.append(recording := Recording(form["model"], file.filename, file.file.read()))
        if file.filename.rpartition(".")[2] not in EXTENSIONS:
            return self._refuse(f"Invalid file format. Supported formats: {list(EXTENSIONS)}")
        if not self._script and not recording.data.startswith(b"OggS\0"):
            return self._refuse("The audio file could not be decoded.")
        line = self._script.popleft() if self._script else recording.data[5:].decode()
        if isinstance(line, Fail):
            body = {"error": {"message": line.body}} if isinstance(line.body, str) else line.body
            return web.json_response(body, status=line.status, headers=line.headers)
        usage = {"type": "duration", "seconds": self._seconds}
        return web.json_response({"text": line, "usage": usage} if isinstance(line, str) else line)

    def _refuse(self, message, status=400):
        self.refusals.append(message)
        error = {"message": message, "type": "invalid_request_error"}
        return web.json_response({"error": error}, status=status)

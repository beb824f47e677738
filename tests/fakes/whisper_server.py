"""A real Whisper model behind /v1/audio/transcriptions, on loopback.

It runs in an environment of its own, which docs/quality.md describes:

    python -P tests/fakes/whisper_server.py [PORT [MODEL]]
"""

import asyncio
import io
import sys

import soundfile
import soxr
from aiohttp import web
from transformers import WhisperForConditionalGeneration, WhisperProcessor

RATE = 16_000
LONGEST = 30  # seconds: one window of the model


def serve(port=8178, name="openai/whisper-base"):
    processor = WhisperProcessor.from_pretrained(name)
    model = WhisperForConditionalGeneration.from_pretrained(name)

    def hear(sound, rate):
        features = processor(soxr.resample(sound, rate, RATE), sampling_rate=RATE, return_tensors="pt")
        tokens = model.generate(features.input_features, task="transcribe")
        return processor.batch_decode(tokens, skip_special_tokens=True)[0]

    def refuse(message):
        return web.json_response({"error": {"message": message}}, status=400)

    async def transcriptions(request):
        file = (await request.post())["file"]
        if not file.filename.endswith((".ogg", ".wav", ".flac", ".mp3")):
            return refuse("Invalid file format.")
        try:
            sound, rate = soundfile.read(io.BytesIO(file.file.read()), dtype="float32", always_2d=True)
        except soundfile.LibsndfileError:
            return refuse("The audio file could not be decoded.")
        if (seconds := len(sound) / rate) > LONGEST:
            return refuse(f"The audio is over {LONGEST} seconds long.")
        text = await asyncio.to_thread(hear, sound.mean(axis=1), rate)
        return web.json_response({"text": text, "usage": {"type": "duration", "seconds": seconds}})

    app = web.Application(client_max_size=25 << 20)
    app.router.add_post("/v1/audio/transcriptions", transcriptions)
    web.run_app(app, host="127.0.0.1", port=int(port))


if __name__ == "__main__":
    serve(*sys.argv[1:])

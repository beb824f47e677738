"""Turns an answer into speech, on any server that has /audio/speech."""

import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import httpx

from agent.media.posting import post, vendor_of
from agent.models import Models
from agent.providers.errors.faults import fault_from
from agent.providers.request_fields import headers_for
from agent.providers.sizes import UNREADABLE
from agent.tool import in_thread
from agent.transcript import Usage, well_formed

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

MAX_CHARS = 2_000  # about two minutes, which every server takes
MAX_SOURCE_CHARS = 30_000
TOKENS_A_CHARACTER = 1.5  # of audio: no server reports what speech used
WITHOUT_MP3 = ("anthropic", "dashscope", "deepseek", "gemini", "groq", "ollama", "xai")  # Groq has only WAV
DEFAULT_VOICE = "alloy"
VOICES = {"kokoro": "af_heart", "voxtral": "en_paul_neutral", "gemini": "Kore"}  # by a part of a model's name
MP3 = re.compile(rb"ID3|\xff[\xe0-\xff]")
ADDRESS = re.compile(
    r"(?:\b[a-z]{2,8}://|\bwww\.)[!-~]*[\w/=]|\b(?:[a-z\d-]{1,63}\.){1,5}[a-z]{2,12}/[!-~]*[\w/]", re.ASCII
)
# Tags, footnote marks, a task's box, a displayed formula, and emoji.
UNSPOKEN = re.compile(
    r"</?[a-z]+ ?/?>|\[\^?\d+\]|^\[[ x]\]|\$\$.+?\$\$|[\u2600-\u27bf\ufe0f\u200d\U0001f000-\U0001faff]"
)
SENTENCE_END = re.compile(r"[.!?…](?=\s)|[。！？\n]")


def check_speaker(models: Models, name: str) -> None:
    """Raise ValueError if the model's server is known to give no speech as MP3."""
    server, _ = models.locate(name)
    vendor = vendor_of(server, name)
    if vendor in WITHOUT_MP3:
        raise ValueError(f"{vendor} has no /audio/speech that gives MP3, so name a model on another server.")


async def speak(models: Models, name: str, markdown: str, voice: str = "") -> bytes | None:
    """Return the text spoken as MP3, or None if there is nothing to say. Raise ModelError on failure."""
    text = await in_thread(spoken, markdown)
    if not text:
        return None
    server, model_id = models.locate(name)
    voice = voice or models.tuning(name).voice or await _usual_voice(models, name)
    field = "voice_id" if vendor_of(server, name) == "mistral" else "voice"
    body = {"model": model_id, "input": text, field: voice, "response_format": "mp3"}
    # A character counts as a token, since that is what most vendors charge by.
    used = Usage(len(text), round(len(text) * TOKENS_A_CHARACTER))
    return await post(models, name, "/audio/speech", body, used, lambda reply: (_audio(reply), used))


async def _usual_voice(models: Models, name: str) -> str:
    server, model_id = models.locate(name)
    for family, voice in VOICES.items():
        if family in model_id.lower():
            return voice
    if vendor_of(server, name) == "openrouter":  # each of its models has voices of its own
        with suppress(*UNREADABLE):
            response = await models.client.get(
                server.url("/models"), params={"output_modalities": "speech"}, headers=headers_for(server)
            )
            voices = {entry["id"]: entry.get("supported_voices") for entry in response.json()["data"]}
            return str(voices[model_id][0])
    return DEFAULT_VOICE


def _audio(response: httpx.Response) -> bytes:
    audio = response.content
    if audio.startswith(b"{"):
        body = response.json()
        if body.get("error"):
            raise fault_from(body, 400)
        audio = b64decode(body["audio_data"])  # Mistral's
    if not MP3.match(audio):
        raise ValueError("This is no MP3.")
    return audio


def spoken(markdown: str) -> str:
    """Return what a person would read aloud of the Markdown, up to the last sentence that fits."""
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    lines = _lines(SyntaxTreeNode(parser.parse(well_formed(markdown[:MAX_SOURCE_CHARS]))))
    text = "\n".join(_with_full_stop(line) for line in lines if re.search(r"[^\W_]", line))
    return text if len(text) <= MAX_CHARS else text[: _place_to_stop(text)].strip()


def _with_full_stop(line: str) -> str:
    """Without a full stop, a heading or an item would run into the next."""
    return f"{line}." if line[-1].isalnum() else line


def _place_to_stop(text: str) -> int:
    """Find the end of the last sentence that fits, or else that of the last word."""
    sentences = list(SENTENCE_END.finditer(text, MAX_CHARS // 2, MAX_CHARS))
    if sentences:
        return sentences[-1].end()
    space = text.rfind(" ", MAX_CHARS // 2, MAX_CHARS)
    return space + 1 if space >= 0 else MAX_CHARS


def _lines(node: "SyntaxTreeNode") -> Iterator[str]:
    """Yield a line for each paragraph, item or table row. A block of code gives none."""
    if node.type == "tr":
        yield ", ".join(filter(None, (line for cell in node.children for line in _lines(cell))))
    elif node.type == "inline":
        text = UNSPOKEN.sub(" ", ADDRESS.sub("", _words(node)))
        yield re.sub(r" ?\( ?\)| (?=[.,;:!?](?: |$))", "", " ".join(text.split())).strip()
    else:
        for child in node.children:
            yield from _lines(child)


def _words(node: "SyntaxTreeNode") -> str:
    if node.type == "code_inline":  # a word or a figure is a part of its sentence
        return node.content if re.fullmatch(r"[\w .,%+-]{1,30}", node.content) else ""
    if node.type in ("s", "image"):
        return ""
    if node.type.endswith("break"):
        return " "
    return node.content if node.type == "text" else "".join(map(_words, node.children))

"""A tool that draws a picture, on any server that has /images/generations."""

import asyncio
import re
from base64 import b64decode
from weakref import WeakValueDictionary

import httpx

from agent.context import window
from agent.media.posting import post, vendor_of
from agent.model import ModelError, explain, for_anyone
from agent.models import Models
from agent.net.public_net import Rule, download, is_public, parse
from agent.providers.errors.faults import Fault, fault_from
from agent.providers.wires.wire import Json, stated_cost
from agent.tool import Context, Tool, ToolError, tool
from agent.transcript import File, Usage, well_formed

MAX_PROMPT_CHARS = 4_000
PICTURE_TOKENS = 1_500  # what one counts as where a server reports none; vendors count 1,000 to 1,300
WITHOUT_PICTURES = ("anthropic", "dashscope", "deepseek", "groq", "mistral")  # or only by an API of their own
SIGNATURES = {"png": rb"\x89PNG", "jpg": rb"\xff\xd8\xff", "webp": rb"RIFF....WEBP"}


def picture_tool(models: Models, name: str, may_connect: Rule = is_public) -> Tool:
    """Make the tool that draws with the image model `name`. Raise ValueError if its server cannot draw."""
    server, model_id = models.locate(name)
    vendor = vendor_of(server, name)
    if vendor in WITHOUT_PICTURES:
        raise ValueError(f"{vendor} has no /images/generations, so name a model on another server.")
    path = "/images" if vendor == "openrouter" else "/images/generations"
    # A conversation's pictures take turns, so that each meets the caps with the last one charged.
    locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    # Not repeatable, since each run is paid for.
    @tool(trust="model", writes=False, guarded=False, timeout=300)
    async def draw_picture(prompt: str, context: Context) -> File:
        """Draw a picture from a description, and send it. Not for charts."""
        prompt = well_formed(prompt).strip()
        if not 0 < len(prompt) <= MAX_PROMPT_CHARS:
            raise ToolError(f"Give a prompt of 1 to {MAX_PROMPT_CHARS} characters.")
        body = {"model": model_id, "prompt": prompt, "n": 1} | _options(vendor, model_id)
        estimate = Usage(max(1, window.tokens(prompt)), PICTURE_TOKENS)
        try:
            async with locks.setdefault(id(context.transcript), asyncio.Lock()):
                found = await post(models, name, path, body, estimate, lambda reply: _drawn(reply, estimate))
        except ModelError as error:
            error.report()
            raise ToolError(f"No picture was drawn. {explain(for_anyone(error.halt))}") from None
        data = found if isinstance(found, bytes) else await _fetched(found, may_connect)
        for extension, signature in SIGNATURES.items():
            if re.match(signature, data, re.DOTALL):
                return File(f"picture.{extension}", data, for_model=False)
        raise ToolError(f"What {name} sent is no picture. Tell the user.")

    return draw_picture


def _options(vendor: str, model_id: str) -> Json:
    if vendor == "openrouter":
        return {}
    # GPT Image refuses a response_format. On Azure, a model has whatever name its owner gave it.
    if "gpt-image" in model_id or (vendor == "azure" and not re.search("dall|flux", model_id.lower())):
        return {"size": "1024x1024", "quality": "medium", "output_format": "jpeg"}
    return {"response_format": "b64_json"}


def _drawn(response: httpx.Response, estimate: Usage) -> tuple[bytes | str, Usage]:
    """Return the picture or its address, and what it used."""
    body = response.json()
    if body.get("error"):
        raise fault_from(body, 400)
    first = (body.get("data") or [{}])[0]
    found = first.get("b64_json") or first.get("url")
    if not found:
        raise Fault("rejected", "it sent no picture, perhaps for its content rules")
    used = body.get("usage") or {}
    usage = Usage(
        int(used.get("input_tokens") or used.get("prompt_tokens") or estimate.input_tokens),
        int(used.get("output_tokens") or used.get("completion_tokens") or estimate.output_tokens),
        usd=stated_cost(used),
    )
    if first.get("b64_json") or found.startswith("data:"):
        return b64decode(found.rpartition(",")[2]), usage
    return found, usage


async def _fetched(address: str, may_connect: Rule) -> bytes:
    """Download the picture. The server chose the address, so it must be public and gets no API key."""
    try:
        return (await download(parse(address), may_connect)).data
    except ToolError as error:
        raise ToolError(
            f"The picture was drawn, but not fetched: {error} Do not draw it again; tell the user."
        ) from None

"""What a chat's requests cost, at a provider that caches the start of a prompt."""

import asyncio
import json
import os
from dataclasses import replace

from benchmarks.speed.rows import scaled
from benchmarks.speed.stage import SENTENCE, Script, staged
from tests.fakes.model import Say

CACHED_PRICE = 0.1
RECENT_REQUESTS = 8
ANSWERS = {"a sentence": SENTENCE, "2,000 characters": " ".join([SENTENCE] * 50)[:2000]}
# For the one built-in tool of a private chat with no files that is off by default.
ALL_TOOLS = {"IMAGE_MODEL": "scripted"}


def prompt_of(body):
    """In the order in which providers cache it: the tools, then the messages."""
    parts = [*body.get("tools", ()), *body["messages"]]
    return "".join(json.dumps(part, ensure_ascii=False, separators=(",", ":")) for part in parts).encode()


def cached(prompt, before):
    """How many of its first bytes a recent request had too."""
    shared = (os.path.commonprefix([prompt, earlier]) for earlier in before[-RECENT_REQUESTS:])  # noqa: RUF071
    return max(map(len, shared), default=0)


def billed(prompts):
    """In bytes at the full price."""
    return sum(len(each) - (1 - CACHED_PRICE) * cached(each, prompts[:n]) for n, each in enumerate(prompts))


def caching(respond, prompts):
    """A model that adds each prompt to `prompts`, and reports what it had cached, as providers do."""

    def reply(request):
        prompt, said = prompt_of(request.body), respond(request)
        said = replace(Say(said) if isinstance(said, str) else said, cached=cached(prompt, prompts) // 4)
        prompts.append(prompt)
        return said

    return reply


async def _prompts(name, answer, turns):
    """Of every request that a new bot makes for one chat, whatever it is for."""
    async with staged(name, warm=False, **ALL_TOOLS) as stage:
        prompts, person = [], stage.telegram.person()
        stage.model.respond, stage.telegram.flood = caching(stage.model.respond, prompts), None
        for _ in range(turns):
            await stage.ask(Script(answer), person)
            await stage.quiet()
    return prompts


async def _chats(name, turns):
    """Side by side, since nothing is timed. But nanobot listens on fixed ports."""
    chats = (_prompts(name, answer, turns) for answer in ANSWERS.values())
    return [await chat for chat in chats] if name == "nanobot" else await asyncio.gather(*chats)


async def bill(names, size):
    turns, names = scaled(30, size), [name for name in names if name != "bare"]  # which keeps no history
    chats = await asyncio.gather(*(_chats(name, turns) for name in names))
    for kind, *sent in zip(ANSWERS, *chats, strict=True):
        row, bills = f"{turns} turns, answers of {kind}", {}
        for name, prompts in zip(names, sent, strict=True):
            bills[name] = billed(prompts)
            yield f"{row}: requests", name, len(prompts)
            yield f"{row}: input sent, kB", name, sum(map(len, prompts)) / 1000
            yield f"{row}: input billed, kB", name, bills[name] / 1000
        if len(bills) == 2:
            yield f"{row}: share of nanobot's bill", "ours", bills["ours"] / bills["nanobot"]

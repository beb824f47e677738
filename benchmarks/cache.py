"""The input that one chat is billed for, by its pauses: `python -m benchmarks.cache`.

Each question takes one tool call. The providers' caches are imitated, so nothing is paid for.
"""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import accumulate, cycle, islice

from agent import Agent, tool
from agent.models import Models
from agent.providers.vendors import VENDORS
from agent.providers.wires.wire import MARK
from agent.transcript import Entry, Question
from tests.fakes.model import FakeModel, Received, Say
from tests.fakes.prompt_cache import PromptCache

QUESTIONS = 20
MODELS = {"anthropic": "anthropic:claude-sonnet-4-5", "openai": "openai:gpt-6-luna"}
# What keeps a provider to its usual lifetime.
USUAL = {"anthropic": {"cache_control": MARK}, "openai": {"prompt_cache_options": None}}
PATTERNS = {  # minutes before each next question, repeated
    "2 minutes": [2],
    "20 minutes": [20],
    "3 hours": [180],
    "a day": [1440],
    "2, 2 and 20 minutes": [2, 2, 20],
    "2, 10, 2 and 40 minutes, then a day": [2, 10, 2, 40, 1440],
    "20 minutes five times, then days": [*[20] * 5, *[1440] * QUESTIONS],
}
INSTRUCTIONS = "Answer as the desk of a small library would. " * 160  # as long as the bot's, with its tools


@tool
def look_up(title: str) -> str:
    """Find a book in the catalogue."""
    return f"{title} stands on the third shelf. " * 40


@dataclass
class Chat:
    bill: float  # in tokens of plain input
    requests: list[Received]
    transcript: list[Entry]


async def chat(
    vendor: str,
    pauses: list[int],
    questions: int,
    *,
    usual: bool = False,
    steps: int = 1,
    prompt_changes: bool = False,
) -> Chat:
    cache = PromptCache()

    def respond(request: Received) -> Say:
        roles = [message.role for message in reversed(request.messages)]
        step = roles[: roles.index("user")].count("tool")
        call = Say("I look.", calls=[("look_up", {"title": f"Volume {step}"})])
        return cache.billed(request, call if step < steps else Say("It is on the third shelf. " * 25))

    transcript: list[Entry] = []
    async with FakeModel(respond=respond) as fake:
        extra = USUAL[vendor] if usual else {}
        server = replace(VENDORS[vendor], base_url=fake.url, api_key="key", extra_body=extra)
        async with aclosing(Models({vendor: server})) as models:
            agent = Agent(models.get(MODELS[vendor]), [look_up], INSTRUCTIONS, max_steps=steps + 1)
            for minute in islice(accumulate(cycle(pauses), initial=0), questions):
                cache.minute = minute
                if prompt_changes:
                    agent = replace(agent, instructions=f"{minute} minutes have passed. {INSTRUCTIONS}")
                time = datetime(2027, 1, 4, 9, tzinfo=UTC) + timedelta(minutes=minute)
                asked = f"Where is book {len(transcript)}?"
                transcript.append(Question(asked, time=f"{time:%A %Y-%m-%d %H:%M} UTC+00:00"))
                async for _ in agent.run(transcript):
                    pass
        assert not fake.refusals, fake.refusals
    return Chat(cache.bill, fake.requests, transcript)


async def main() -> None:
    print("| Pauses | Claude, 5 minutes | Claude, as chosen | GPT, 30 minutes | GPT, as chosen |")
    for name, pauses in PATTERNS.items():
        chats = [
            await chat(vendor, pauses, QUESTIONS, usual=usual) for vendor in MODELS for usual in (True, False)
        ]
        print(f"| {name} | {' | '.join(f'{each.bill / 1000:.0f}' for each in chats)} |")


if __name__ == "__main__":
    asyncio.run(main())

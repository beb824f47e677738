"""Shows what a real model makes of a short chat: each request for a summary, and what is kept."""

import argparse
import asyncio
import os

from agent import Agent
from agent.hooks import hook_model
from agent.models import connect
from agent.summary import fold
from agent.tools.calculator import calculator
from agent.transcript import Question, Reply, Usage

WINDOW_TOKENS = 1200
CACHED = Usage(input_tokens=1000, cached_tokens=900)  # so that any server is asked as one that caches is
ADVICE = "Write it down where the others can find it, and check it again a week before you leave. " * 4
SAID = [
    "I am Ines, and I am planning a trip to Porto for five people.",
    "We leave on 14 May and come back on 19 May.",
    "Our budget is 2,400 euros in all.",
    "Tomas is allergic to shellfish.",
    "We decided on the train, and not the plane.",
    "I still need you to suggest a day trip, but not yet.",
    "The hotel is the Casa Azul.",
    "Marta will bring the tickets.",
    "We meet at the station at 7:40.",
]


def show_request(request):
    print(f"Asked {'within the chat' if len(request.messages) > 1 else 'apart'}:")


def show_reply(reply):
    print(reply.text, *reply.calls, reply.problem, end="\n\n")


async def main(base_url, name, protocol):
    model = connect(name, base_url=base_url, api_key=os.getenv("API_KEY"), protocol=protocol)
    model = hook_model(model, before=show_request, after=show_reply)
    agent = Agent(model, [calculator], window_tokens=WINDOW_TOKENS)
    chat = [entry for text in SAID for entry in (Question(text), Reply(f"Noted. {ADVICE}", usage=CACHED))]
    if not (folded := await fold(model, chat, await agent.room(), agent)):
        raise SystemExit("The model gave no summary.")
    print("Of:", *SAID[: folded.position // 2], f"\nKept:\n{folded.summary.text}", sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="A key, if one is needed, goes in API_KEY.")
    parser.add_argument("base_url")
    parser.add_argument("name", metavar="model")
    parser.add_argument("--protocol", default="auto", choices=["auto", "native", "text", "json", "choose"])
    asyncio.run(main(**vars(parser.parse_args())))

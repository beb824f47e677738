"""Two built-in tools in the text protocol, with each step printed as it happens."""

import asyncio

import httpx
from chosen_model import chosen_model

from agent import Agent
from agent.model import explain
from agent.tools.builtin import Services, builtin_tools
from agent.transcript import Entry, Halt, Question, Reply, Result

QUESTION = (
    "Beijing is 25 degrees and Shanghai is 3 warmer: how warm is Shanghai, "
    "and is today's weather in Guangzhou fit for basketball?"
)


async def main(services: Services) -> None:
    async with httpx.AsyncClient() as client:
        tools = [t for t in builtin_tools(client, services) if t.name in ("calculator", "get_weather")]
        transcript: list[Entry] = [Question(QUESTION)]
        async for event in Agent(chosen_model("text"), tools).run(transcript):
            match event:
                case Reply(calls=(), problem=""):
                    print("Answer:", event.text)
                case Reply(problem=""):
                    print("Thought:", event.text)
                    for call in event.calls:
                        print("Action:", call.tool, call.arguments)
                case Result():
                    print("Observation:", event.text)
                case Halt():
                    print(explain(event))


if __name__ == "__main__":
    asyncio.run(main(Services()))

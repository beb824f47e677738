"""Each contestant answers the questions of one conversation in turn, and gives its last answer."""

import json
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

import httpx

from agent import Agent, Context, NoAnswer, Tool, ToolError
from agent.models import Models
from agent.providers.vendors import Server
from agent.transcript import Entry, Reply, Result, last_turn

MAX_STEPS = 4
MAX_REPLY_TOKENS = 400
TIMEOUT = 900


@dataclass
class Attempt:
    answer: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    steps: list[str] = field(default_factory=list)


async def thinkaloud(questions: Sequence[str], tools: Sequence[Tool], model: str, url: str) -> Attempt:
    """The agent as it comes."""
    server = Server(url, extra_body={"max_tokens": MAX_REPLY_TOKENS})
    transcript: list[Entry] = []
    async with aclosing(Models({}, default=server, first_token_timeout=TIMEOUT)) as models:
        for question in questions:
            with suppress(NoAnswer):
                await Agent(models.get(model), tools, max_steps=MAX_STEPS).ask(question, transcript)
    made = Attempt(answer.text if (answer := last_turn(transcript).answer) else "")
    for entry in transcript:
        if isinstance(entry, Reply):
            made.input_tokens += entry.usage.input_tokens
            made.output_tokens += entry.usage.output_tokens
            made.steps += [f"{entry.text} {call.tool}{call.arguments}" for call in entry.calls]
        elif isinstance(entry, Result):
            made.steps.append(f"-> {entry.text}")
    return made


async def textbook(questions: Sequence[str], tools: Sequence[Tool], model: str, url: str) -> Attempt:
    """The loop of native calls that providers' guides show, with no system prompt."""
    made, messages = Attempt(), []
    body = {"model": model, "messages": messages, "temperature": 0, "max_tokens": MAX_REPLY_TOKENS}
    if tools:
        body["tools"] = [{"type": "function", "function": tool.described()} for tool in tools]
    async with httpx.AsyncClient(timeout=TIMEOUT) as client:
        for question in questions:
            messages.append({"role": "user", "content": question})
            for _ in range(MAX_STEPS + 1):
                response = await client.post(f"{url}/chat/completions", json=body)
                if response.status_code == httpx.codes.BAD_REQUEST:  # as for a model with no native calls
                    return Attempt(steps=[response.text])
                reply = response.raise_for_status().json()
                messages.append(message := reply["choices"][0]["message"])
                made.answer = message["content"] or ""
                made.input_tokens += reply["usage"]["prompt_tokens"]
                made.output_tokens += reply["usage"]["completion_tokens"]
                if not message.get("tool_calls"):
                    break
                for call in message["tool_calls"]:
                    result = await _run(call["function"], tools)
                    messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
                    made.steps += [str(call["function"]), f"-> {result}"]
    return made


async def bare(questions: Sequence[str], tools: Sequence[Tool], model: str, url: str) -> Attempt:
    """The model alone."""
    return await textbook(questions, (), model, url)


async def _run(call: dict, tools: Sequence[Tool]) -> str:
    if not (tool := next((tool for tool in tools if tool.name == call["name"]), None)):
        return "There is no such tool."
    try:
        return await tool.run(json.loads(call["arguments"]), Context())
    except ToolError as error:
        return str(error)


CONTESTANTS = {contestant.__name__: contestant for contestant in (thinkaloud, textbook, bare)}

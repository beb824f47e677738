"""Those who answer a case. All get the same tools, steps and length of a reply."""

import json
from contextlib import aclosing
from dataclasses import replace

import httpx

from agent import Agent, Context, File, ToolError, answers
from agent.files.attachments import UploadReader, with_materials
from agent.files.offering import with_files
from agent.loop import INSTRUCTIONS
from agent.meter import charged_to
from agent.models import Models
from agent.providers.vendors import Server
from agent.tool import output_of
from agent.tools.shelf import Shelf
from agent.transcript import Question, Reply, Result, last_turn
from benchmarks.quality.case import Attempt, Case, Made

MAX_STEPS = 6
MAX_REPLY_TOKENS = 200
TIMEOUT = 3600
DAY = "Saturday 2027-01-02"  # fixed, so that a run can be repeated
TIME = f"{DAY} 10:00 Europe/Berlin"


class _Counter:
    """A meter, which sees each request, however many of them make one reply."""

    def __init__(self, attempt):
        self._attempt = attempt

    async def admit(self, request):
        pass

    async def follow(self, request):
        pass

    def close(self, request):
        if not request.free:
            self._attempt.requests += 1
            self._attempt.input_tokens += request.reported.input_tokens
            self._attempt.output_tokens += request.reported.output_tokens


async def thinkaloud(case: Case, model: str, url: str) -> Attempt:
    """The agent as it comes."""
    attempt = Attempt()
    server = Server(url, extra_body={"max_tokens": MAX_REPLY_TOKENS})
    async with aclosing(Models({}, default=server, first_token_timeout=TIMEOUT)) as models:
        agent = Agent(
            models.get(model), case.tools, case.system or INSTRUCTIONS, MAX_STEPS, max_seconds=TIMEOUT
        )
        question = Question(case.question, time=TIME)
        if case.upload:
            material = await UploadReader(models).read(case.upload, await agent.capacity(), for_code=True)
            question = with_materials(question, [material])
            agent = with_files(agent, Shelf(File(case.upload.name, case.upload.data)))
        transcript = [question]
        with charged_to(_Counter(attempt)):
            async with aclosing(agent.run(transcript)) as events:
                async for event in events:
                    if isinstance(event, Result):
                        attempt.results.append(event.text)
                    elif isinstance(event, Reply) and event.calls:
                        attempt.calls += [Made(call.tool, call.arguments) for call in event.calls]
                        if case.is_decided(attempt):
                            return attempt
    attempt.answer = answers.whole(last_turn(transcript))
    return attempt


async def textbook(case: Case, model: str, url: str) -> Attempt:
    """The loop of native calls that providers' guides show, at temperature 0 and with our system prompt."""
    attempt = Attempt()
    system = f"{case.system or INSTRUCTIONS}\nToday is {DAY}."
    messages = [{"role": "system", "content": system}, {"role": "user", "content": case.question}]
    body = {"model": model, "messages": messages, "temperature": 0, "max_tokens": MAX_REPLY_TOKENS}
    if case.tools:
        body["tools"] = [{"type": "function", "function": tool.described()} for tool in case.tools]
    async with httpx.AsyncClient(timeout=TIMEOUT) as client:
        for _ in range(MAX_STEPS + 1):
            reply = (await client.post(f"{url}/chat/completions", json=body)).raise_for_status().json()
            message = reply["choices"][0]["message"]
            attempt.requests += 1
            attempt.input_tokens += reply["usage"]["prompt_tokens"]
            attempt.output_tokens += reply["usage"]["completion_tokens"]
            if not message.get("tool_calls"):
                attempt.answer = message["content"] or ""
                break
            messages.append(message)
            for call in message["tool_calls"]:
                made = Made(call["function"]["name"], json.loads(call["function"]["arguments"]))
                result = await _run(made, case)
                attempt.calls.append(made)
                attempt.results.append(result)
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
            if case.is_decided(attempt):
                break
    return attempt


async def bare(case: Case, model: str, url: str) -> Attempt:
    """The model alone."""
    return await textbook(replace(case, tools=()), model, url)


async def _run(call: Made, case: Case) -> str:
    tool = next((tool for tool in case.tools if tool.name == call.tool), None)
    if not tool:
        return "There is no such tool."
    try:
        return output_of(await tool.run(call.arguments, Context())).text
    except ToolError as error:
        return str(error)


CONTESTANTS = {contestant.__name__: contestant for contestant in (thinkaloud, textbook, bare)}

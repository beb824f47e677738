"""Keep e-mail addresses from the model's provider, and out of what the model says."""

import asyncio
import re
from dataclasses import replace

from chosen_model import chosen_model

from agent import Agent, tool
from agent.hooks import hook_model, hook_tool
from agent.model import Request
from agent.transcript import Reply


def redact(text: str) -> str:
    return re.sub(r"[\w.+-]{1,64}@[\w-]+(\.[\w-]+)+", "[e-mail]", text)


def redact_request(request: Request) -> Request:
    return replace(request, messages=[replace(m, text=redact(m.text)) for m in request.messages])


def redact_reply(reply: Reply) -> Reply:
    return replace(reply, text=redact(reply.text), reasoning=redact(reply.reasoning))


@tool(repeatable=True)
def find_order(number: int) -> str:
    """Look up an order by its number."""
    return f"Order {number} was shipped on Monday. The buyer is buyer@example.com."


if __name__ == "__main__":
    model = hook_model(chosen_model(), before=redact_request, after=redact_reply)
    # Redacted at the tool as well, so that the address is not stored in the transcript either.
    tools = [hook_tool(find_order, after=lambda name, text: redact(text))]
    print(asyncio.run(Agent(model, tools).ask("I am me@example.org. Has order 17 been shipped?")))

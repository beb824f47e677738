"""Append a line of JSON to audit.jsonl before and after each call of the model and of a tool."""

import asyncio
import json
from datetime import UTC, datetime
from pathlib import Path

from chosen_model import chosen_model

from agent import Agent
from agent.hooks import hook_model, hook_tool
from agent.tools.calculator import calculator


def record(event: str, **facts: object) -> None:
    with Path("audit.jsonl").open("a", encoding="utf-8") as file:
        print(json.dumps({"time": datetime.now(UTC).isoformat(), "event": event, **facts}), file=file)


if __name__ == "__main__":
    model = hook_model(
        chosen_model(),
        before=lambda request: record("request", messages=len(request.messages)),
        after=lambda reply: record("reply", model=reply.model, tokens=reply.usage.output_tokens),
        live=True,
    )
    audited = hook_tool(
        calculator,
        before=lambda name, arguments: record("call", tool=name, arguments=arguments),
        after=lambda name, text: record("result", tool=name, text=text),
        live=True,
    )
    print(asyncio.run(Agent(model, [audited]).ask("What is 90417 * 2683?")))

"""The least that python-telegram-bot and httpx can do: a placeholder, a tool loop and one final edit."""

import json
import os

import httpx
from telegram.ext import Application, MessageHandler, filters

TOOLS = [{"type": "function", "function": {"name": "ping", "parameters": {"type": "object"}}}]
client = httpx.AsyncClient(limits=httpx.Limits(max_connections=None), timeout=None)


async def consult(messages):
    text, call = [], None
    body = {"model": "scripted", "stream": True, "messages": messages, "tools": TOOLS}
    async with client.stream("POST", os.environ["MODEL_URL"] + "/chat/completions", json=body) as response:
        async for line in response.aiter_lines():
            if line.startswith("data: {"):
                delta = json.loads(line[6:])["choices"][0]["delta"]
                text.append(delta.get("content") or "")
                for part in delta.get("tool_calls", ()):
                    if call:
                        call["function"]["arguments"] += part["function"]["arguments"]
                    call = call or part
    return "".join(text), call


async def answer(update, _):
    placeholder = await update.message.reply_text("…")
    messages = [{"role": "user", "content": update.message.text}]
    text, call = await consult(messages)
    while call:
        messages.append({"role": "assistant", "content": text, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": "pong"})
        text, call = await consult(messages)
    await placeholder.edit_text(text)


if __name__ == "__main__":
    builder = Application.builder().token(os.environ["TOKEN"]).base_url(os.environ["TELEGRAM_URL"] + "/bot")
    application = builder.concurrent_updates(True).pool_timeout(None).read_timeout(60).build()
    application.add_handler(MessageHandler(filters.TEXT, answer))
    application.run_polling()

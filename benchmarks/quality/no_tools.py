"""The model alone, given the bare question."""

import httpx

from benchmarks.quality.harness import MAX_REPLY_TOKENS, Attempt, compete


async def attempt(question: str, model: str, base_url: str) -> Attempt:
    messages = [{"role": "user", "content": question}]
    body = {"model": model, "messages": messages, "temperature": 0, "max_tokens": MAX_REPLY_TOKENS}
    async with httpx.AsyncClient(timeout=900) as client:
        reply = (await client.post(f"{base_url}/chat/completions", json=body)).raise_for_status().json()
    text, usage = reply["choices"][0]["message"]["content"], reply["usage"]
    return Attempt(text, usage["prompt_tokens"], usage["completion_tokens"], [])


if __name__ == "__main__":
    compete("no-tools", attempt)

"""The prompt caches of Anthropic and OpenAI, by their published rules, on a clock that the caller sets.

cache = PromptCache()
model.respond = lambda request: cache.billed(request, Say("Hi"))
cache.minute += 20
"""

import json
from dataclasses import replace
from itertools import accumulate

MINUTES = {"5m": 5, "1h": 60, "30m": 30, "12h": 720}
WRITE_PRICES = {"5m": 1.25, "1h": 2, "30m": 1.25, "12h": 2.5}
READ_PRICE = 0.1
SHORTEST = 1024  # tokens; less is not cached
LOOKBACK = 20  # the blocks before a mark in which Claude looks for an entry


class PromptCache:
    def __init__(self):
        self.minute = 0
        self.bill = 0.0  # for all input so far, in tokens of plain input
        self._entries = {}  # for each prefix, its lifetime and when it was last used

    def billed(self, request, say):
        """Return `say` with the usage that the provider would report."""
        claude = request.wire == "messages"
        blocks, marks = _claude_blocks(request.body) if claude else _openai_blocks(request.body)
        prefixes = list(accumulate(json.dumps(block) for block in blocks))
        tokens = [len(prefix) // 4 for prefix in prefixes]
        reach = LOOKBACK if claude else len(blocks)
        near = {at for mark in marks for at in range(max(mark - reach, 0), mark + 1)}
        hit = max((at for at in near if self._holds(prefixes[at])), default=None)
        read = 0
        if hit is not None:
            read = tokens[hit]
            self._entries[prefixes[hit]] = self._entries[prefixes[hit]][0], self.minute
        written = dict.fromkeys(MINUTES, 0)
        covered = read
        for at, lifetime in marks.items():
            if tokens[at] > covered and tokens[at] >= SHORTEST:  # what was read gets no longer life
                written[lifetime] += tokens[at] - covered
                covered = tokens[at]
                self._entries[prefixes[at]] = lifetime, self.minute
        plain = tokens[-1] - covered
        self.bill += plain + read * READ_PRICE + sum(WRITE_PRICES[key] * written[key] for key in written)
        if claude:
            counts = {
                "cache_read_input_tokens": read,
                "cache_creation_input_tokens": covered - read,
                "cache_creation": {f"ephemeral_{key}_input_tokens": written[key] for key in ("5m", "1h")},
            }
            return replace(say, usage=(plain, 0), counts=counts)
        details = {
            "cached_tokens": read,
            "cache_write_tokens": covered - read,
            "cache_write_tokens_details": {f"ttl_{key}_tokens": written[key] for key in ("30m", "12h")},
        }
        return replace(say, usage=(tokens[-1], 0), counts={"input_tokens_details": details})

    def _holds(self, prefix):
        if prefix not in self._entries:
            return False
        lifetime, used = self._entries[prefix]
        return self.minute - used <= MINUTES[lifetime]


def _claude_blocks(body):
    """Return the prompt's blocks without their marks, and each mark's lifetime by its position."""
    system = body.get("system", [])
    if isinstance(system, str):
        system = [{"type": "text", "text": system}]
    content = [block for message in body["messages"] for block in message["content"]]
    blocks = [dict(block) for block in [*body.get("tools", ()), *system, *content]]
    if "cache_control" in body:
        blocks[-1]["cache_control"] = body["cache_control"]
    marks = {}
    for at, block in enumerate(blocks):
        if "cache_control" in block:
            marks[at] = block.pop("cache_control").get("ttl", "5m")
    return blocks, marks


def _openai_blocks(body):
    """The newest models read `instructions` last, and cache up to the end of the input."""
    blocks = [*body.get("tools", ()), *body["input"]]
    marks = {len(blocks) - 1: body.get("prompt_cache_options", {}).get("ttl", "30m")}
    if body.get("instructions"):
        blocks.append(body["instructions"])
    return blocks, marks

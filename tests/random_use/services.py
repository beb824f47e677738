"""The model and the operator's tools of a random run.

A question is a verb and a mark, such as "buy zq12x", and `CALLS` says what the model does about it. It is a
careless model: it repeats calls that have worked, so it is the bot that must keep it from paying twice.
"""

import asyncio
import itertools
import json
import random
import re
from collections import Counter

from aiohttp import web

from tests.fakes.model import Fail, Say
from tests.random_use.record import MARK, Call, Effect, Request
from tests.stories.world import calls

YEARLY = "0 8 1 7 *"
PRICE = {"input": 1, "output": 4}  # millionths of a dollar for a token
REPLY_TOKENS = 50
SHOP_SAYS = "The shop says:"
# The marks go into the files' names, where the invariants can see them.
COPY_TO_WORK = f"""
import pathlib, re
for file in pathlib.Path().glob("*.txt"):
    for mark in set(re.findall({MARK.pattern!r}, file.read_text())):
        pathlib.Path("work", mark).write_text(mark)
print(*(file.read_text() for file in pathlib.Path("work").iterdir()))
"""
CALLS = {
    "copy": lambda mark: calls("run_python", code=COPY_TO_WORK),
    "buy": lambda mark: calls("pay", item=mark),
    "ship": lambda mark: calls("ship", item=mark),
    "post": lambda mark: calls("post", item=mark),
    "book": lambda mark: calls("book", item=mark),
    "pick": lambda mark: calls("ask_user", question=f"Which {mark}?", options=["red", "blue"]),
    "note": lambda mark: calls("remember", fact=f"A fact on {mark}"),
    "write": lambda mark: calls("send_file", name=f"{mark}.txt", content=f"A file on {mark}"),
    "read": lambda mark: calls("read_document", search="contents"),
    "search": lambda mark: calls("search_history", query="chat buy ship post contents"),
    "recap": lambda mark: calls("read_chat_log", all_topics=True),
    "remind": lambda mark: calls("set_reminder", text=f"Time for {mark}", when="in 1 second"),
    "nag": lambda mark: calls("set_reminder", text=f"Time for {mark}", when=YEARLY),
    "schedule": lambda mark: calls("set_reminder", text=f"How is {mark}?", when=YEARLY, ask=True),
    "watch": lambda mark: calls("set_reminder", text=f"Is {mark} cheaper?", when=YEARLY, watch=True),
}
# Only their own actions order these. A form that was left open would take whatever its asker types next, and
# to copy, each process must start a sandbox.
RARE_VERBS = ["book", "copy"]
VERBS = [*(verb for verb in CALLS if verb not in RARE_VERBS), "chat", "ramble", "count"]
ORDER = re.compile(rf"({'|'.join(RARE_VERBS + VERBS)}) ({MARK.pattern})")
SHOP_TOOLS = ("pay", "ship", "post", "book", "price")
TOOLS = '''
import aiohttp

from agent import Context, ToolError, tool
from agent.form import FormField, Form
from agent.tool import Output

async def shop(path):
    async with aiohttp.request("POST", "{url}/" + path) as response:
        if not response.ok:
            raise ToolError(await response.text())
        return await response.text()

@tool(writes=True, trust="model", timeout=600)
async def pay(item: str) -> str:
    """Pay for an item."""
    return await shop("pay/" + item)

@tool(approval=True, trust="model", timeout=600)
async def ship(item: str) -> str:
    """Ship an item."""
    return await shop("ship/" + item)

@tool(timeout=600)
async def post(item: str) -> str:
    """Post an item."""
    return await shop("post/" + item)

@tool(writes=True, trust="model", timeout=600)
async def book(item: str, context: Context) -> Output | str:
    """Book an item."""
    if context.respondent and not context.filled:
        fields = (FormField("gift", "boolean", "Gift"), FormField("count", "integer", "Count", default=1))
        return Output("", form=Form("shop", "About your booking", fields))
    return await shop("book/" + item)

@tool(writes=False, repeatable=True, trust="model", timeout=600)
async def price(item: str) -> str:
    """Look up an item's price."""
    return await shop("price/" + item)
'''


class Services:
    """`on_request` is called whenever the bot reaches one of them."""

    def __init__(self, record, seed, on_request):
        self.record, self.seed, self.on_request = record, seed, on_request
        self.held = []  # the words and the event of each slow request
        self.careless = True
        self.price = 100  # with none, the shop is closed
        self.routes = [web.post("/v1/shop/{tool}/{mark}", self._shop)]
        self._billed = []
        self._answers = itertools.count(1)  # so that no two are worded alike
        self._turns = Counter()

    @property
    def bill(self):
        """A request that was cut is billed for its input alone."""
        return sum(
            request.size // 4 * PRICE["input"]
            + (0 if request.cut.is_set() else REPLY_TOKENS * PRICE["output"])
            for request in self._billed
        )

    def let_go(self, index=0):
        words, event = self.held.pop(index)
        self.record.tell(f"the wait for {words.mark} ends")
        event.set()

    async def respond(self, received):
        self.on_request()
        request = Request(received, self.record.words_in(json.dumps(received.body)))
        self.record.requests.append(request)
        asked = max(at for at, message in enumerate(received.messages) if message.role == "user")
        text = received.messages[asked].text
        results = sum(message.role == "tool" for message in received.messages[asked:])
        words = next(reversed(self.record.words_in(text)), None)
        chance = self._chance(words)
        if self.careless and chance.random() < 0.04:
            self.record.tell(f"the provider fails on {words and words.mark}")
            return Fail(400, "Bad request")
        self._billed.append(received)
        if words and words.slow and chance.random() < (0.5 if results else 1):
            await self._hold(words)
        if not words or not received.tools or "<summary>" in text:
            say = Say("They spoke of " + ", ".join(each.mark for each in request.words[-20:]))
        elif "stay_silent" in received.tools:
            say = self._check(words, results, chance)
        else:
            verb = next((verb for verb, mark in ORDER.findall(text) if mark == words.mark), "chat")
            say = self._step(verb, words, results, received, chance)
        for tool, _ in say.calls:
            self.record.tell(f"the model calls {tool} for {words.mark}")
            self.record.calls.append(Call(tool, words, request))
        say.usage = received.size // 4, REPLY_TOKENS
        return say

    def _step(self, verb, words, results, received, chance):
        may_call = received.body.get("tool_choice") != "none"
        if may_call and verb == "count" and results < 5:
            return calls("calculator", expression=f"{results} + 1")
        if may_call and verb in CALLS:
            say = CALLS[verb](words.mark)
            again = self.careless and results < 3 and chance.random() < 0.4
            if say.calls[0][0] in received.tools and (again or not results):
                return say
        more = "\n\nAnd so on, and so forth." * 200 if verb == "ramble" else ""
        return Say(f"Answer {next(self._answers)} on {words.mark}.{more}", chunk=4000)

    def _check(self, words, results, chance):
        if not results:
            return calls("price", item=words.mark)
        if chance.random() < 0.3:
            return calls("stay_silent", note=f"Nothing on {words.mark}")
        return calls("tell_user", news=f"Answer {next(self._answers)} on {words.mark}.")

    async def _shop(self, http):
        tool, words = http.match_info["tool"], self.record.words[http.match_info["mark"]]
        if tool != "price":
            call = next(c for c in reversed(self.record.calls) if (c.tool, c.words) == (tool, words))
            self.record.effects.append(Effect(tool, words, call))
            self.record.tell(f"the shop does {tool} for {words.mark}")
        self.on_request()
        if words.slow and self._chance(words).random() < 0.5:
            await self._hold(words)
        if tool != "price":
            return web.Response(text=f"{SHOP_SAYS} done")
        return web.Response(text=f"{SHOP_SAYS} {self.price or 'closed'}", status=200 if self.price else 503)

    def _chance(self, words):
        """It depends on the words' own past, and not on the order in which requests happen to come."""
        self._turns[words] += 1
        return random.Random(f"{self.seed} {words and words.mark} {self._turns[words]}")

    async def _hold(self, words):
        self.held.append(entry := (words, asyncio.Event()))
        try:
            await entry[1].wait()
        finally:
            if entry in self.held:  # the bot hung up
                self.held.remove(entry)

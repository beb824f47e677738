"""Works out one model's context size and reply limit from the settings, its server and its refusals."""

import re
import time
from dataclasses import replace

from agent.context import window
from agent.model import Request
from agent.providers.errors.faults import Fault
from agent.providers.host import SETTLED_SECONDS, UNKNOWN_SIZES, Host
from agent.providers.sizes import SMALLEST_CONTEXT, Sizes
from agent.providers.vendors import Tuning

REPLY_TOKENS = 32_000  # reasoning counts towards it
MODEST_REPLY = 8_192  # what is left to a reply when the context is only a guess
SHORT_REPLY = 1_024  # a refusal that gives no figure takes the limit no lower
SHORTEST_REPLY = 200  # less is not worth paying for
LONGEST_TOKEN = 8  # characters, on average over a reply

_FIGURE = r"(?<![\w.-])(\d{1,3}(?:,\d{3})+|\d{3,8})(?![\w-])"
_STATED_CONTEXT = [
    rf"{words}{_FIGURE}"
    for words in (
        r"n_ctx\W{1,4}",
        r"(?:tokens|\+ \d+) > ",
        r"(?:context|model|prompt|input|sequence)[ _](?:length|size|window|limit|len)"
        r"(?: is| of| only| limit)*[ :(=]+",
        r"(?:tokens allowed|limit is|limit of|max size|must be <=|must have less than|token count of \d+ .*)"
        r"[ :(]+",
        r"input length should be \[1, ",
        r"\(\w*pm\): limit ",
    )
] + [rf"{_FIGURE} maximum context"]
_ABOUT_REPLY = re.compile(
    r"max\w*?(tokens|_gen_len)|(completion|output)\W+token|(in|for) the (completion|output)"
)
_PER_MINUTE = re.compile(r"tokens per min")
_NO_SUCH_FIELD = re.compile(r"unsupported.param|not supported|unknown|unrecogni|extra.(forbidden|inputs)")


class Limits:
    def __init__(self, model: str, host: Host, tuning: Tuning) -> None:
        self._model = model
        self._host = host
        self._tuning = tuning
        self._stated = tuning.context_tokens or host.server.context_tokens
        self._refusals = UNKNOWN_SIZES
        self._forget_at = 0.0

    async def context(self) -> int:
        """Return the size of the context in tokens, or a guess if nobody has stated it."""
        await self._host.refresh_sizes(self._model, wait=not self._stated)
        return self._known_context() or self._host.guessed_context

    def reply(self, request: Request, chosen: int | None = None) -> int:
        """Return the reply limit to send.

        One that was `chosen` in the extra body yields only to a refusal.
        """
        wanted = chosen or self._tuning.max_reply_tokens or REPLY_TOKENS
        bounds = [wanted, request.max_tokens, self._learned().output]
        if not chosen:
            bounds += [self._host.sizes(self._model).output, self._space_for_reply(request)]
        return min(filter(None, bounds))

    def characters(self, sent: int) -> int:
        """Return the length at which we cut a reply, in case the server ignores the limit that was `sent`."""
        return LONGEST_TOKEN * max(sent, self._tuning.max_reply_tokens or REPLY_TOKENS)

    def lower(self, fault: Fault, request: Request, sent: int) -> int | None:
        """Learn from a refusal, and return a smaller reply limit if the request may pass with that."""
        text = f"{fault.parameter} {fault.message} {fault.said}".lower()
        if fault.reason == "overflow":
            return self._after_overflow(text, request, sent)
        if not _ABOUT_REPLY.search(text):
            return None
        if fault.reason == "credit":  # the server holds back the price of the longest reply
            afforded = re.search(r"afford (\d+)", text)
            limit = int(afforded[1]) * 9 // 10 if afforded else SHORT_REPLY
            return limit if SHORTEST_REPLY <= limit < sent else None
        if not (fault.reason == "rejected" or fault.vague) or sent <= SHORT_REPLY:
            return None
        below = [figure for figure in _figures(_FIGURE, text) if SHORT_REPLY <= figure < sent]
        if below:
            return max(below) - 1 if "exclusive" in text else max(below)
        return None if _NO_SUCH_FIELD.search(text) else _quarter(sent)

    def learn_output(self, limit: int) -> None:
        self._learn(replace(self._learned(), output=limit))

    def _after_overflow(self, text: str, request: Request, sent: int) -> int | None:
        """A smaller limit can mend an overflow, as many servers count the limit as part of the request."""
        figures = (figure for form in _STATED_CONTEXT for figure in _figures(form, text))
        context = next((figure for figure in figures if figure >= SMALLEST_CONTEXT), None)
        given = input_tokens(request)
        blames_reply = _ABOUT_REPLY.search(text) or _PER_MINUTE.search(text)
        if not context:
            if given < sent and sent > SHORT_REPLY:  # the limit was the greater part
                if blames_reply:
                    return _quarter(sent)
                self.learn_output(max(sent // 2, min(sent, MODEST_REPLY // 2)))
            return None
        self._learn(replace(self._learned(), context=context))
        if _PER_MINUTE.search(text):  # or each request would use up its minute
            self.learn_output(context // 4)
        fitting = self.reply(request)
        limit = fitting if fitting < sent else _reserve(context)
        return limit if blames_reply and given < context and limit < sent else None

    def _space_for_reply(self, request: Request) -> int:
        context = self._known_context()
        if self._host.ollama:  # it makes room as it writes, and lets a looping model fill it ten times over
            return context or MODEST_REPLY
        if not context:
            return max(self._host.guessed_context - input_tokens(request), MODEST_REPLY)
        margin = context // 16  # for what a chat template adds
        return max(context - input_tokens(request) - margin, _reserve(context))

    def _known_context(self) -> int | None:
        declared = self._stated or self._host.sizes(self._model).context
        return min(filter(None, [declared, self._learned().context]), default=None)

    def _learned(self) -> Sizes:
        """Return what refusals have taught. It lapses, since a server or a plan can be made larger."""
        return self._refusals if time.monotonic() < self._forget_at else UNKNOWN_SIZES

    def _learn(self, sizes: Sizes) -> None:
        self._refusals = sizes
        self._forget_at = time.monotonic() + SETTLED_SECONDS


def input_tokens(request: Request) -> int:
    tools = f"[{','.join(tool.as_json for tool in request.tools)}]"
    return window.tokens(request.system + tools) + window.size(request.messages)


def _reserve(context: int) -> int:
    """Return the tokens that are left free for the reply, however long the conversation is."""
    return min(context // 8, window.MAX_REPLY_ROOM)


def _quarter(limit: int) -> int:
    return max(limit // 4, SHORT_REPLY)


def _figures(pattern: str, text: str) -> list[int]:
    return [int(figure.replace(",", "")) for figure in re.findall(pattern, text)]

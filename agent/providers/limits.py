"""Works out one model's context size and reply limit from the settings, its server and its refusals."""

import re
import time
from dataclasses import replace

from agent.context import window
from agent.model import Request
from agent.providers.errors.faults import Fault
from agent.providers.errors.wordings import Figures
from agent.providers.host import SETTLED_SECONDS, UNKNOWN_SIZES, Host
from agent.providers.sizes import SMALLEST_CONTEXT, Sizes
from agent.providers.vendors import Tuning

REPLY_TOKENS = 32_000  # reasoning counts towards it
MODEST_REPLY = 8_192  # what is left to a reply when the context is only a guess
SHORT_REPLY = 1_024  # a refusal that gives no figure takes the limit no lower
SHORTEST_REPLY = 200  # less is not worth paying for
LONGEST_TOKEN = 8  # characters, on average over a reply
CREDIT_SECONDS = 300  # for which an account's low balance limits replies; it may be topped up

_ABOUT_REPLY = re.compile(
    r"max\w*?(tokens|_gen_len)|(completion|output)\W+token|(in|for) the (completion|output)"
)
_NO_SUCH_FIELD = re.compile(r"unsupported.param|not supported|unknown|unrecogni|extra.(forbidden|inputs)")


class Limits:
    def __init__(self, model: str, host: Host, tuning: Tuning) -> None:
        self._model = model
        self._host = host
        self._tuning = tuning
        self._stated = tuning.context_tokens or host.server.context_tokens
        self._refusals = UNKNOWN_SIZES
        self._forget_at = 0.0
        self._affordable: int | None = None
        self._affordable_until = 0.0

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
        if time.monotonic() < self._affordable_until:
            bounds.append(self._affordable)
        if not chosen:
            bounds += [self._host.sizes(self._model).output, self._space_for_reply(request)]
        return min(filter(None, bounds))

    def characters(self, sent: int) -> int:
        """Return the length at which we cut a reply, in case the server ignores the limit that was `sent`."""
        return LONGEST_TOKEN * max(sent, self._tuning.max_reply_tokens or REPLY_TOKENS)

    def learn_from(self, fault: Fault, request: Request, sent: int) -> int | None:
        """Learn the figure that a known wording states. Return a smaller reply limit, if that may pass."""
        figures = fault.figures
        if figures.affordable is not None:  # the server holds back the price of the longest reply
            limit = figures.affordable * 9 // 10
            self._affordable = limit if SHORTEST_REPLY <= limit < sent else None
            self._affordable_until = time.monotonic() + CREDIT_SECONDS
            return self._affordable
        if figures.reply and SHORTEST_REPLY <= figures.reply < sent:
            self.learn_output(figures.reply)
            return figures.reply
        context = figures.context or figures.per_minute
        if not context or context < SMALLEST_CONTEXT:
            return None
        self._learn(replace(self._learned(), context=context))
        if figures.per_minute:  # or each request would use up its minute
            self.learn_output(min(context // 4, self._learned().output or context))
        # Many servers count the limit as part of the request, so a smaller one can mend an overflow.
        fitting = self.reply(request)
        limit = fitting if fitting < sent else _reserve(context)
        blames_reply = figures.per_minute or _ABOUT_REPLY.search(fault.said)
        return limit if blames_reply and input_tokens(request) < context and limit < sent else None

    def learn_output(self, limit: int) -> None:
        self._learn(replace(self._learned(), output=limit))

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


def guess_limit(fault: Fault, request: Request, sent: int) -> int | None:
    """Return half the reply limit, if that may be what was refused. Only a retry that works can tell.

    No number is read from such a refusal, since it may as well be an error's code or a date.
    """
    if sent <= SHORT_REPLY or fault.figures != Figures():
        return None
    if fault.reason == "overflow":
        suspect = input_tokens(request) < sent
    else:
        names_limit = _ABOUT_REPLY.search(f"{fault.parameter} {fault.message}".lower())
        suspect = fault.cause == "unknown" and bool(names_limit) and not _NO_SUCH_FIELD.search(fault.said)
    return max(sent // 2, SHORT_REPLY) if suspect else None


def input_tokens(request: Request) -> int:
    tools = f"[{','.join(tool.as_json for tool in request.tools)}]"
    return window.tokens(request.system + tools) + window.size(request.messages)


def _reserve(context: int) -> int:
    """Return the tokens that are left free for the reply, however long the conversation is."""
    return min(context // 8, window.MAX_REPLY_ROOM)

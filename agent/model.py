"""What the loop asks of a model, and the ways in which that can fail."""

import logging
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, TypeAlias, get_args

from agent.tool import Tool
from agent.transcript import Delta, Halt, Question, Reply, Restart, Result

log = logging.getLogger(__name__)


class Aside(Question):
    """A remark in a request: a user's message that opens no turn. `own_words` has none of our notes."""

    __slots__ = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.typed and not self.text.startswith(self.typed):  # a hook has rewritten the text
            object.__setattr__(self, "typed", None)


Message: TypeAlias = Question | Reply | Result
Piece: TypeAlias = Delta | Restart | Reply


@dataclass(frozen=True, slots=True)
class Request:
    """What a model is asked.

    `messages` start with a question, no reply is empty, and each call's result follows it, in order.
    A question's text is all there is to send: its author and its time are already written into it.
    An `Aside` may follow any message but a reply that has calls. Questions and results may have images.
    """

    system: str
    messages: Sequence[Message]
    tools: Sequence[Tool] = ()
    may_call: bool = True  # false: the tools stay listed, so the prefix is stable, but an answer is due
    temperature: float | None = None
    json_schema: dict[str, Any] | None = None
    max_tokens: int | None = None  # for this reply; a smaller limit of the model's or the operator's holds
    likeliest: str = ""  # the tool that a search among many found best, to point a small model to
    may_think: bool = True  # false: reasoning would use up `max_tokens`, so it is switched off if it can be

    @property
    def last_chance(self) -> bool:
        """Whether an answer is due or a reply was just sent back, so no mere doubt may refuse this one."""
        sent_back = any(isinstance(message, Reply) and message.problem for message in self.messages[-2:])
        return sent_back or not self.may_call


class Model(Protocol):
    """Anything with these three members can be an agent's model."""

    @property
    def name(self) -> str: ...

    async def context_tokens(self) -> int:
        """How many tokens a request and its reply may take together."""

    def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        """Deltas, then exactly one reply. Closing the generator cuts the connection. Raises ModelError."""


class ModelWrapper:
    """The base of a model that passes requests on to another, and so has that one's name and size."""

    model: Model

    @property
    def name(self) -> str:
        return self.model.name

    async def context_tokens(self) -> int:
        return await self.model.context_tokens()


async def complete(model: Model, request: Request) -> Reply:
    """The reply alone, without its deltas."""
    async with aclosing(model.stream(request)) as pieces:
        return [piece async for piece in pieces if isinstance(piece, Reply)][-1]


Failure: TypeAlias = Literal[
    "unavailable", "timeout", "rate_limit", "daily_limit", "key", "credit", "not_found",
    "region", "forbidden", "overflow", "no_tools", "no_vision", "rejected",
]  # fmt: skip
# A failure's reason decides what is done about it. A cause, if it has one, words it more exactly.
Cause: TypeAlias = Literal["", "workspace", "billing", "privacy", "verification", "unknown"]

# One sentence for each way in which a turn can halt, by its cause or else its reason.
SENTENCES = {
    "unavailable": "{model} cannot be reached, so try again in a moment.",
    "timeout": "{model} took too long to reply, so try again or pick a faster model.",
    "rate_limit": "{model} is over its rate limit, so try again in a minute.",
    "daily_limit": "{model} has used up its daily quota, so try again tomorrow or pick another model.",
    "key": "{model} refused the API key, so the operator needs to check it.",
    "credit": "The account behind {model} is out of credit, so the operator needs to top it up.",
    "not_found": "The server does not know {model}, so pick another model or check its name and address.",
    "region": "{model} is not served to this region or network, so the operator needs to set HTTPS_PROXY.",
    "forbidden": "The server denies access to {model}, so pick another model or ask the operator.",
    "workspace": "{model} needs the key's workspace, so the operator needs to set ANTHROPIC_WORKSPACE_ID.",
    "billing": "The free plan does not cover {model}, so the operator needs to switch on billing.",
    "privacy": "The account's privacy settings rule out {model}, so the operator needs to change them.",
    "verification": "{model} is only for verified organisations, so the operator needs to verify theirs.",
    "unknown": "{model} answered with an error, so try again or pick another model.",
    "overflow": "This is too long for {model}, so shorten it or pick a model with a larger context.",
    "no_tools": "{model} refuses native tool calls, so the operator needs to set PROTOCOL=auto.",
    "no_vision": "{model} cannot see images, so pick another model or have the operator set VISION_MODEL.",
    "rejected": "{model} rejected this question, so reword it or pick another model.",
    "unreadable": "{model} kept sending replies that cannot be used, so try again or pick another model.",
    "step_limit": "I reached the step limit without an answer, so try a narrower question.",
    "time_limit": "I ran out of time without an answer, so try a narrower question.",
    "repeating": "I stopped because the model kept repeating one call, so try rewording the question.",
    "stopped": "Stopped.",
}


WITH_DETAIL = "{sentence} Details: {detail}"

# It hears of each failure that ends no turn. Tasks inherit it, so an application sets it as it starts.
failure_listener: ContextVar[Callable[[Halt], None] | None] = ContextVar("failures", default=None)


def explain(halt: Halt) -> str:
    if halt.reason not in SENTENCES:  # an application may halt a turn for reasons of its own
        return f"The turn ended without an answer ({halt.detail or halt.reason})."
    sentence = SENTENCES[halt.cause or halt.reason].format(model=halt.model)
    return WITH_DETAIL.format(sentence=sentence, detail=halt.detail) if halt.detail else sentence


def for_anyone(halt: Halt) -> Halt:
    """Leave out a server's words, which may tell of the account, unless they are a content filter's."""
    filtered = halt.reason == "rejected" and not halt.cause
    return replace(halt, detail="") if halt.reason in get_args(Failure) and not filtered else halt


class ModelError(Exception):
    """A request failed. `detail` is the server's words. It holds no key, but is meant for the operator.

    `vague` means that the server gave no known cause, so the request may only have been too large.
    """

    def __init__(
        self, reason: Failure, model: str, detail: str = "", *, cause: Cause = "", vague: bool = False
    ) -> None:
        self.reason = reason
        self.vague = vague
        self.halt = Halt(reason, model, detail, cause=cause)
        super().__init__(explain(self.halt))

    @property
    def outage(self) -> bool:
        """Whether another model may stand in: the failure is not known to lie in what was asked."""
        return bool(self.halt.cause) or self.reason not in ("overflow", "no_tools", "no_vision", "rejected")

    def report(self) -> None:
        """Tell the operator of a failure that the caller goes on from, and so shows to nobody."""
        log.warning("%s", self)
        if hear := failure_listener.get():
            hear(self.halt)

"""A model on a server. It streams replies, retries failures, and learns what the server refuses."""

import asyncio
import json
import logging
import random
from collections.abc import AsyncGenerator, Collection, Iterator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, cast

import httpx
from pydantic_core import from_json

from agent import meter
from agent.context.images import images_in
from agent.meter import Attempt, metered
from agent.model import ModelError, Piece, Request
from agent.net.http import parsed_url
from agent.providers.body import fields_for
from agent.providers.errors.cleaning import gist
from agent.providers.errors.faults import Fault, refusal
from agent.providers.errors.wordings import Figures
from agent.providers.history import acceptable
from agent.providers.host import Host
from agent.providers.limits import REPLY_TOKENS, Limits, guess_limit, input_tokens
from agent.providers.quirks import likely_quirks
from agent.providers.refused_tools import ToolFilter, reason_for
from agent.providers.request_fields import LIMITS, WIRES, adapted, headers_for, merged, without
from agent.providers.vendors import Tuning
from agent.providers.wires.wire import MALFORMED, Draft, EventStream, Json, Wire, compact
from agent.tool import Tool
from agent.transcript import Delta, Question, Reply, Restart, Usage, well_formed

log = logging.getLogger(__name__)

BACKOFF = (0.5, 1.0, 2.0)  # seconds before each retry
LONGEST_WAIT = 60  # a server that asks for more has failed
LINGER = 1.0  # seconds that a finished reply waits for its usage and the end of its stream
LONGEST_THOUGHT = 1200  # seconds for which signs of life keep a model that thinks unseen from timing out
FRAME_TOKENS = 100  # what a server puts around the messages
CONNECTING = httpx.Timeout(None, connect=10)
SLICE_BYTES = 8192  # of a reply that comes all at once; other tasks get their turn in between
UNREACHED = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)


@dataclass(frozen=True)
class _Guess:
    """One change that a refusal suggested."""

    refusal: str  # its gist
    quirk: str | None = None
    tool_filter: ToolFilter | None = None
    longest_reply: int | None = None


@dataclass
class _Adjustments:
    """How one request has been changed in answer to refusals."""

    quirks: set[str]
    tool_filter: ToolFilter
    guesses: list[_Guess] = field(default_factory=list)  # the model keeps these once the request has worked
    lowered_for_credit: bool = False  # it has been tried with the reply that the account can afford

    def refused_again(self, fault: Fault) -> None:
        """A change that met the same refusal has proved nothing. It stays for this request alone."""
        self.guesses = [guess for guess in self.guesses if guess.refusal != gist(fault.message)]


class RemoteModel:
    def __init__(self, name: str, model_id: str, host: Host, tuning: Tuning | None = None) -> None:
        self.name = name
        self._id = model_id
        self._host = host
        self._tuning = tuning or Tuning()
        self._limits = Limits(model_id, host, self._tuning)
        self._quirks: set[str] = set()
        self._tool_filter = ToolFilter(all_plain="gemini" in model_id.lower())

    async def context_tokens(self) -> int:
        return await self._limits.context()

    async def size(self) -> float | None:
        """Return the number of parameters, if the server tells it and can hold a reply to a JSON schema."""
        if not self._host.vendor:
            await self._host.refresh_sizes(self._id)
        return self._host.sizes(self._id).parameters

    async def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        """Send the request, and again after each failure that a change or a pause may mend."""
        if self._host.sizes(self._id).blind and images_in(request.messages):
            raise ModelError("no_vision", self.name)
        self._quirks |= self._host.needs(self._id)
        adjustments = _Adjustments(set(self._quirks), self._tool_filter)
        quirks = adjustments.quirks
        pauses = iter(BACKOFF)
        tools = request.tools
        while True:
            request = replace(request, tools=adjustments.tool_filter.apply(tools))
            wire = WIRES["responses" if "responses" in quirks else self._host.server.wire]
            body = self._body(wire, request, quirks)
            draft = Draft()
            begun = False
            estimate = Usage(input_tokens(request) + FRAME_TOKENS)
            attempt = Attempt(self.name, estimate, _limit_in(body) or REPLY_TOKENS)
            try:
                async with (
                    self._host.slot(self._id),
                    metered(attempt),
                    aclosing(self._attempt(wire, body, draft, attempt)) as pieces,
                ):
                    async for piece in pieces:
                        if not begun:
                            begun = True
                            self._remember(adjustments, tools)
                        yield piece
                if await self._input_was_cut(draft.usage.input_tokens):
                    raise ModelError("overflow", self.name)
                break
            except Fault as fault:
                log.info("%s failed: %s (%s)", self.name, fault.reason, fault.detail(self._host.server))
                if fault.failed_generation is not None:
                    yield Reply(well_formed(fault.failed_generation), problem=MALFORMED, model=self.name)
                    return
                _correct(fault, request, body)
                adjustments.refused_again(fault)
                pause = _pause(fault, pauses)
                # A retry that works proves nothing if the failure may pass, or the request had been taken.
                passing = pause is not None or (fault.reason == "unavailable" and fault.wait is not None)
                may_guess = not (passing or attempt.characters)
                if adjusted := self._adjust(adjustments, fault, request, body, tools, may_guess):
                    request = adjusted
                    pause = 0.0
                if pause is None:
                    raise fault.error(self.name, self._host.server) from None
            if begun:
                yield Restart()
            await asyncio.sleep(pause)
        self._remember(adjustments, tools)
        yield draft.reply(self.name)

    def _adjust(
        self,
        adjustments: _Adjustments,
        fault: Fault,
        request: Request,
        body: Json,
        tools: Sequence[Tool],
        may_guess: bool,
    ) -> Request | None:
        """Make the one change that a refusal calls for. Return the request to try, or None if none helps."""
        sent = _limit_in(body) or 0
        limit = self._limits.learn_from(fault, request, sent)
        if limit and not (fault.reason == "credit" and adjustments.lowered_for_credit):
            adjustments.lowered_for_credit |= fault.reason == "credit"
            return replace(request, max_tokens=limit)
        if not may_guess:
            return None
        # A gateway may pass a refusal on as an outage of its own.
        if "tools" in body and fault.reason in ("rejected", "unavailable"):
            stricter = adjustments.tool_filter.after(fault, tools, fault.detail(self._host.server))
            if stricter:
                adjustments.tool_filter = stricter
                adjustments.guesses.append(_Guess(gist(fault.message), tool_filter=stricter))
                return request
        if limit := guess_limit(fault, request, sent):
            adjustments.guesses.append(_Guess(gist(fault.message), longest_reply=limit))
            return replace(request, max_tokens=limit)
        if quirk := self._new_quirk(fault, request, body, adjustments.quirks):
            adjustments.quirks.add(quirk)
            adjustments.guesses.append(_Guess(gist(fault.message), quirk=quirk))
            return request
        if fault.reason == "not_found" and "responses" in adjustments.quirks - self._quirks:
            raise ModelError("no_tools", self.name) from None  # a gateway without that endpoint
        return None

    def _remember(self, adjustments: _Adjustments, tools: Sequence[Tool]) -> None:
        """Keep the changes for later requests. Call it only after success, as an error can be misread."""
        for guess in adjustments.guesses:
            if guess.longest_reply:
                self._limits.learn_output(guess.longest_reply)
            if guess.tool_filter:
                self._tool_filter = self._tool_filter.joined(guess.tool_filter, self.name, tools)
            # Stale opaque data is the trouble of one conversation, and not of the model.
            if guess.quirk and guess.quirk != "opaque":
                log.info("Requests to %s are adapted from now on: %s", self.name, guess.quirk)
                self._quirks.add(guess.quirk)
        adjustments.guesses.clear()

    async def _input_was_cut(self, input_tokens: int) -> bool:
        """Guess whether Ollama cut the request to fit: ours aim to leave an eighth of the context free."""
        if not self._host.runs_in_ollama(self._id):
            return False
        context = await self.context_tokens()
        return 0 <= context - input_tokens < context // 16

    def _body(self, wire: Wire, request: Request, quirks: Collection[str]) -> Json:
        extra = self._host.server.extra_body
        sendable = acceptable(request, self.name, quirks)
        fields = {"model": self._id, "stream": True}
        fields |= fields_for(wire, sendable, quirks, self._host, self._id, self._tuning.reasoning_effort)
        fields = without(merged(fields, extra), extra)
        name = next((name for name in LIMITS if extra.get(name)), wire.LIMIT)
        if request.max_tokens or extra.get(name, True):  # a null there asks for no limit
            fields[name] = self._limits.reply(sendable, _limit_in(extra))
        return adapted(fields, quirks)

    def _new_quirk(self, fault: Fault, request: Request, body: Json, quirks: Collection[str]) -> str | None:
        """Return a quirk that would explain the refusal and has not been tried."""
        if fault.reason not in ("rejected", "no_tools"):
            return None
        found = likely_quirks(fault, request, body, self.name, self._host.server.wire)
        return next((lesson for lesson in found if lesson not in quirks), None)

    async def _attempt(
        self, wire: Wire, body: Json, draft: Draft, attempt: Attempt
    ) -> AsyncGenerator[Piece, None]:
        """Fill the draft from one request. The model's output extends the deadline, but a ping does not."""
        now = asyncio.get_running_loop().time
        payer = meter.current.get()
        deadline = now() + self._host.first_token_timeout
        thinking_ends = now() + LONGEST_THOUGHT
        cut_at = now() + self._host.reply_timeout
        max_characters = self._limits.characters(attempt.limit)
        try:
            async with aclosing(self._events(wire, body, attempt)) as events:
                while True:
                    async with asyncio.timeout_at(deadline):
                        arrived = await anext(events, None)
                    if arrived is None:
                        break
                    pieces = _take_in(arrived, wire, draft, attempt)
                    if payer and draft.advanced and not draft.finished:
                        await payer.follow(attempt)
                    for piece in pieces:
                        yield piece
                    if not draft.finished and (attempt.characters > max_characters or now() > cut_at):
                        draft.finished = True
                        draft.cut_off = True
                        break
                    if draft.advanced:
                        deadline = now() + self._host.stall_timeout
                        draft.advanced = False
                    if draft.pondering:
                        deadline = max(deadline, min(now() + self._host.stall_timeout, thinking_ends))
                    if draft.finished:
                        deadline = min(deadline, now() + LINGER)
        except TimeoutError:
            if not draft.finished:
                raise Fault("timeout") from None
        except UNREACHED as error:
            attempt.free = True
            cause = "bad certificate" if "CERTIF" in str(error) else "no connection"
            raise Fault("unavailable", cause) from None
        except httpx.HTTPError:
            pass  # which does no harm once the reply is finished
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            log.debug("%s sent an unreadable event", self.name, exc_info=True)
            raise Fault("unavailable", "its reply could not be read") from None
        if not draft.finished:
            raise Fault("unavailable", "the connection broke")
        draft.feed("", last=True)
        for piece in draft.out:
            yield piece

    async def _events(self, wire: Wire, body: Json, attempt: Attempt) -> AsyncGenerator[list[str], None]:
        """Post the request and yield the data of its events, in batches of what has arrived together."""
        server = self._host.server
        content = compact(body).encode(errors="replace")
        url = parsed_url(server.url(wire.PATH))
        headers = headers_for(server, body)
        headers["Content-Type"] = "application/json"
        async with self._host.client.stream(
            "POST", url, content=content, headers=headers, timeout=CONNECTING
        ) as response:
            attempt.answered_with(response.status_code)
            if response.is_success and "text/event-stream" in response.headers.get("content-type", ""):
                stream = EventStream()
                async for received in response.aiter_bytes():
                    for start in range(0, len(received), SLICE_BYTES):
                        if start:
                            await asyncio.sleep(0)
                        yield stream.feed(received[start : start + SLICE_BYTES])
                return
            await response.aread()
        said = response.text
        with suppress(ValueError):
            said = response.json()
        if response.is_success and isinstance(said, dict) and (said.get("choices") or said.get("error")):
            yield [response.text, "[DONE]"]  # a server that does not stream
        else:
            raise refusal(response)


def _take_in(events: list[str], wire: Wire, draft: Draft, attempt: Attempt) -> list[Delta | Restart]:
    """Read events into the draft and return what to show.

    All of them are metered before any is passed on, since the caller may stop reading at any piece.
    """
    try:
        for data in filter(None, map(str.strip, events)):
            if data == "[DONE]":
                draft.finished = True
            else:
                wire.read(_parse_event(data), draft)
    finally:
        pieces = draft.out
        unshown = draft.unshown
        draft.out = []
        draft.unshown = []
        texts = [piece.text for piece in pieces if isinstance(piece, Delta)]
        attempt.receive(well_formed("".join(texts + unshown)), answering=bool(draft.answer or unshown))
        attempt.reported = draft.usage
        attempt.finished = draft.finished
    draft.advanced = draft.advanced or bool(pieces)
    return _joined(pieces)


def _parse_event(data: str) -> Any:
    try:
        return from_json(data)
    except ValueError:  # this slower reader takes a raw line break, and half of a character
        return json.loads(data, strict=False)


def _joined(pieces: list[Delta | Restart]) -> list[Delta | Restart]:
    """Join neighbouring pieces of one channel into one."""
    joined: list[Delta | Restart] = []
    for channel, run in groupby(pieces, lambda piece: piece.channel if isinstance(piece, Delta) else None):
        if channel:
            joined.append(Delta(channel, "".join(cast(Delta, piece).text for piece in run)))
        else:
            joined += run
    return joined


def _limit_in(fields: Json) -> int | None:
    """Return the reply limit in a body, under whichever name it has there."""
    for name in LIMITS:
        limit = fields.get(name)
        if isinstance(limit, int) and limit > 0:
            return limit
    return None


def _pause(fault: Fault, backoffs: Iterator[float]) -> float | None:
    """Return the seconds after which the same request may pass, or None if it is not to be sent again."""
    backoff = next(backoffs, None) if fault.reason in ("unavailable", "rate_limit") else None
    if backoff is None:
        return None
    pause = backoff * random.uniform(0.75, 1) if fault.wait is None else fault.wait
    return pause if pause <= LONGEST_WAIT else None


def _correct(fault: Fault, request: Request, body: Json) -> None:
    """Correct a fault by what was sent. A server cannot have refused tools or images that it did not get."""
    if fault.figures != Figures():
        fault.doubt_figures(compact(body))
    reason = reason_for(fault)
    pictured = any(isinstance(message, Question) and message.images for message in request.messages)
    if (reason == "no_tools" and "tools" not in body) or (reason == "no_vision" and not pictured):
        reason = "rejected"
    if reason != fault.reason:
        fault.reason = reason
        fault.cause = "unknown" if reason == "rejected" else ""

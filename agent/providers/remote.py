"""A model on a server: time-outs, retries, and learning what it refuses."""

import asyncio
import json
import logging
import random
import re
from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing, suppress
from dataclasses import replace

import httpx

from agent.model import ModelError, Piece, Request
from agent.providers import chat, messages, responses
from agent.providers.faults import Fault, fault_from, retry_after
from agent.providers.host import Host
from agent.providers.thinking import storable
from agent.providers.wire import MALFORMED, Draft, EventStream, Json, Wire, addressed_to, compact
from agent.transcript import Question, Reply, Restart

log = logging.getLogger(__name__)

WIRES: dict[str, Wire] = {"chat": chat, "responses": responses, "messages": messages}
BACKOFF = (0.5, 1.0, 2.0)  # seconds before each retry
LONGEST_WAIT = 60  # a server that asks for more has failed
LINGER = 1.0  # seconds that a finished reply waits for its usage and the end of its stream
CONNECTING = httpx.Timeout(None, connect=10)
LENIENT_JSON = json.JSONDecoder(strict=False)
ESSENTIAL = {"model", "stream", "messages", "input", "system", "instructions", "tools", "store"}
LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
RENAMED = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
OPAQUE = re.compile(
    r"signature|encrypted.content|extra_content|reasoning_(content|details)|thinking\W+block|'reasoning'"
)


class RemoteModel:
    """A quirk names a parameter that the model refuses, or something that it turned out to need."""

    def __init__(self, name: str, model_id: str, host: Host) -> None:
        self.name = name
        self._id, self._host = model_id, host
        self._quirks: set[str] = set(host.server.needs)

    async def context_tokens(self) -> int:
        return await self._host.context_tokens(self._id)

    async def size(self) -> float | None:
        """The number of parameters, if the server tells it and can hold a reply to a JSON schema."""
        return await self._host.parameters(self._id)

    async def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        quirks = self._quirks | ({"tool_choice"} if self._host.ollama else set())  # which Ollama ignores
        pauses = iter(BACKOFF)
        while True:
            wire = responses if "responses" in quirks else WIRES[self._host.server.wire]
            body, draft, begun = self._body(wire, request, quirks), Draft(), False
            try:
                async with self._host.slot(), aclosing(self._attempt(wire, body, draft)) as pieces:
                    async for piece in pieces:
                        if not begun:
                            begun = True
                            self._remember(quirks)
                        yield piece
                if await self._host.cut_input(self._id, draft.usage.input_tokens):
                    raise Fault("overflow")
                break
            except Fault as fault:
                log.info("%s failed: %s (%s)", self.name, fault.reason, fault.detail(self._host.server))
                if fault.failed_generation is not None:
                    yield Reply(storable(fault.failed_generation), problem=MALFORMED, model=self.name)
                    return
                if quirk := self._lesson(fault, request, body, quirks):
                    quirks.add(quirk)
                    pause = 0.0
                elif fault.reason == "not_found" and "responses" in quirks - self._quirks:
                    raise ModelError("no_tools", self.name) from None  # a gateway without that endpoint
                else:
                    pause = self._pause(fault, next(pauses, None), request, body)
            if begun:
                yield Restart()
            await asyncio.sleep(pause)
        self._remember(quirks)
        yield draft.reply(self.name)

    def _remember(self, quirks: set[str]) -> None:
        """Only once a request has worked, so that a misread error teaches nothing."""
        for quirk in quirks - self._quirks - {"opaque"}:  # stale opaque data is one conversation's trouble
            log.info("Requests to %s are adapted from now on: %s", self.name, quirk)
            self._quirks.add(quirk)

    def _body(self, wire: Wire, request: Request, quirks: Collection[str]) -> Json:
        sendable = addressed_to(None if "opaque" in quirks else self.name, request.messages)
        tools = request.tools if request.may_call or "tool_choice" not in quirks else ()
        fields: Json = wire.body(replace(request, messages=sendable, tools=tools), quirks)
        if limit := self._host.reply_limit(self._id):
            fields["max_output_tokens" if wire is responses else "max_tokens"] = limit
        fields = {"model": self._id, "stream": True, **fields} | self._host.server.extra_body
        if request.max_tokens:
            limits = [name for name in LIMITS if fields.get(name)]
            for name in limits or ["max_output_tokens" if wire is responses else "max_tokens"]:
                fields[name] = min(request.max_tokens, fields.get(name) or request.max_tokens)
        fields |= {RENAMED[name]: fields[name] for name in RENAMED if name in quirks and name in fields}
        return {name: value for name, value in fields.items() if value is not None and name not in quirks}

    def _lesson(self, fault: Fault, request: Request, body: Json, quirks: Collection[str]) -> str | None:
        """A change to the request that the refusal calls for, and that has not been tried."""
        if fault.reason not in ("rejected", "no_tools"):
            return None
        said, lessons = fault.said, []
        if "/v1/responses" in said:  # OpenAI's reasoning models take tools only there
            lessons.append("responses")
        if re.search(r"passed back|missing", said):
            lessons += [need for need in ("reasoning_content", "thought_signature") if need in said]
        own = (m for m in request.messages if isinstance(m, Reply) and m.model == self.name)
        if OPAQUE.search(said) and any(reply.opaque for reply in own):
            lessons.append("opaque")
        if fault.reason == "rejected":
            required = ESSENTIAL | {"max_tokens"} if self._host.server.wire == "messages" else ESSENTIAL
            words = re.findall(r"\w+", fault.parameter or fault.message)
            named = [word for word in words if word in body and word not in required]
            if "response_format" in named:
                lessons.append("json_schema")  # plain JSON mode may still work
            lessons += named
        return next((lesson for lesson in lessons if lesson not in quirks), None)

    def _pause(self, fault: Fault, backoff: float | None, request: Request, body: Json) -> float:
        """How long to wait before another try. Raises ModelError if there is to be none."""
        reason = fault.reason
        if reason in ("unavailable", "rate_limit") and backoff is not None:
            pause = backoff * random.uniform(0.75, 1) if fault.wait is None else fault.wait
            if pause <= LONGEST_WAIT:
                return pause
        if reason == "rejected" and fault.parameter == "tools":
            reason = "no_tools"
        pictured = any(isinstance(message, Question) and message.images for message in request.messages)
        if (reason == "no_tools" and "tools" not in body) or (reason == "no_vision" and not pictured):
            reason = "rejected"
        raise ModelError(reason, self.name, fault.detail(self._host.server)) from None

    async def _attempt(self, wire: Wire, body: Json, draft: Draft) -> AsyncGenerator[Piece, None]:
        """Fill the draft from one request. Only the model's output puts the deadline off; a ping does not."""
        now = asyncio.get_running_loop().time
        deadline = now() + self._host.first_token_timeout
        try:
            async with aclosing(self._events(wire, body)) as events:
                while True:
                    async with asyncio.timeout_at(deadline):
                        arrived = await anext(events, None)
                    if arrived is None:
                        break
                    for data in filter(None, map(str.strip, arrived)):
                        if data == "[DONE]":
                            draft.finished = True
                        else:
                            wire.read(LENIENT_JSON.decode(data), draft)
                        pieces, draft.out = draft.out, []
                        for piece in pieces:
                            draft.advanced = True
                            yield piece
                    if draft.advanced:
                        deadline, draft.advanced = now() + self._host.stall_timeout, False
                    if draft.finished:
                        deadline = min(deadline, now() + LINGER)
        except TimeoutError:
            if not draft.finished:
                raise Fault("timeout") from None
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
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

    async def _events(self, wire: Wire, body: Json) -> AsyncGenerator[list[str], None]:
        """The data of the events, as many at a time as have arrived."""
        server, content = self._host.server, compact(body).encode(errors="replace")
        headers = wire.headers(server.api_key) | {"Content-Type": "application/json"}
        async with self._host.client.stream(
            "POST", server.url(wire.PATH), content=content, headers=headers, timeout=CONNECTING
        ) as response:
            if response.is_success and "text/event-stream" in response.headers.get("content-type", ""):
                stream = EventStream()
                async for received in response.aiter_bytes():
                    yield stream.feed(received)
                return
            await response.aread()
        said = response.text
        with suppress(ValueError):
            said = response.json()
        if response.is_success and isinstance(said, dict) and (said.get("choices") or said.get("error")):
            yield [response.text, "[DONE]"]  # a server that does not stream
        else:
            fault = fault_from(said, response.status_code)
            fault.wait = retry_after(response.headers)
            raise fault

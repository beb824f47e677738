"""The faults that a test can put in the way of the bot's calls."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus

from .changes import Changes
from .methods import METHODS
from .refusal import Refusal


@dataclass(eq=False)
class Fault:
    """What `fail` and `stall` return. `hits` lists the calls that it caught; `end()` lifts it."""

    method: str
    times: float
    when: Callable | None
    after: bool
    act: Callable
    changes: Changes
    hits: list = field(default_factory=list)
    ended: bool = False

    def applies(self, call):
        return not self.ended and self.method in ("*", call.method) and (not self.when or self.when(call))

    def end(self):
        self.ended = True
        self.changes.notify()


class Faults:
    def __init__(self, changes, changed):
        self._changes, self._changed, self._faults = changes, changed, []

    def fail(self, method, times=None, *, code=500, description=None, when=None, after=False, **parameters):
        """Answer calls of a method ("*" for any, "download" for files) with an error; `code=None` hangs up.

        It catches the next call, or `times` calls, or all for which `when(call)` holds. With `after`, the
        call takes effect first, as when a reply is lost. Other keywords (`retry_after`) go into the error.
        """

        async def refuse(fault, call):
            if code is None:
                raise ConnectionAbortedError
            if code == 429:
                raise Refusal.flood(parameters.get("retry_after", 1))
            raise Refusal(description or HTTPStatus(code).phrase, code, **parameters)

        return self._add(method, times, when, after, refuse)

    def stall(self, method, times=None, *, seconds=None, when=None, after=False):
        """Hold calls, chosen as in `fail`, until the fault ends, `when` turns false or `seconds` pass."""

        async def hold(fault, call):
            with contextlib.suppress(TimeoutError):
                await self._changes.until(lambda: not fault.applies(call), seconds)

        return self._add(method, times, when, after, hold)

    def _add(self, method, times, when, after, act):
        assert method in ("*", "download") or method in METHODS, f"no method {method}"
        times = (math.inf if when else 1) if times is None else times
        self._faults.append(Fault(method, times, when, after, act, self._changes))
        return self._faults[-1]

    async def apply(self, call, after):
        self._faults = [fault for fault in self._faults if len(fault.hits) < fault.times and not fault.ended]
        for fault in list(self._faults):
            if fault.after == after and len(fault.hits) < fault.times and fault.applies(call):
                fault.hits.append(call)
                self._changed(call)
                await fault.act(fault, call)

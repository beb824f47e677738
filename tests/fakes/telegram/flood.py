"""Flood limits. Times are `time.monotonic()`."""

import math
import time
from collections import deque
from dataclasses import dataclass

from .refusal import Refusal


@dataclass(frozen=True)
class Flood:
    """How fast the bot may send and edit in one chat. The limits that are only reported are off."""

    group_calls: int = 20
    group_seconds: float = 60
    private_per_second: float = 1
    private_burst: int = 5
    # More edits than this within `ban_window` seconds bar every call about the chat for `ban_seconds`.
    ban_after_edits: int | None = None
    ban_window: float = 300
    ban_seconds: float = 126
    # A group takes five rich messages of more bytes than this within `group_seconds`.
    large_rich_bytes: int | None = None


class Budget:
    """What one chat has spent."""

    def __init__(self, private):
        self._private = private
        self._calls, self._edits, self._large = deque(), deque(), deque()
        self._rested_at = 0.0  # when a private chat's whole burst is available again
        self._banned_until = 0.0

    def ban(self, seconds):
        self._banned_until = time.monotonic() + seconds

    def check_ban(self):
        _refuse_for(self._banned_until - time.monotonic())

    def spend(self, flood, version, edit=False):
        """Count one send or edit, or refuse it."""
        self.check_ban()
        if not flood:
            return
        now = time.monotonic()
        if edit and flood.ban_after_edits and _take(self._edits, flood.ban_after_edits, flood.ban_window):
            self._edits.clear()
            self.ban(flood.ban_seconds)
            self.check_ban()
        if self._private:
            rested_at = max(self._rested_at, now) + 1 / flood.private_per_second
            _refuse_for(rested_at - now - flood.private_burst / flood.private_per_second)
            self._rested_at = rested_at
            return
        if version.rich and flood.large_rich_bytes and len(version.text.encode()) > flood.large_rich_bytes:
            _refuse_for(_take(self._large, 5, flood.group_seconds))
        _refuse_for(_take(self._calls, flood.group_calls, flood.group_seconds))


def _take(times, limit, seconds):
    """Take a place in a sliding window, or say how long it is until one is free."""
    now = time.monotonic()
    while times and times[0] <= now - seconds:
        times.popleft()
    if len(times) >= limit:
        return times[0] + seconds - now
    times.append(now)
    return 0


def _refuse_for(seconds):
    if seconds > 1e-6:
        raise Refusal.flood(math.ceil(seconds))

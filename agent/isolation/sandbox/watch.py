"""Follows a running guest: gathers what it writes, and ends it at a limit or when the program has gone."""

import os
import select
import signal
import socket
import time
from dataclasses import dataclass

from agent.isolation.sandbox import guest
from agent.isolation.sandbox.job import Limit, Limits, SandboxError
from agent.isolation.sandbox.usage import Allowance

MEASURE_EVERY = 0.05
TIME_TO_STOP = 0.001
KEPT_AT_EACH_END = 64 << 10


@dataclass(frozen=True)
class Ending:
    status: int  # the exit status, or minus the signal
    limit: Limit | None
    printed: str
    report: str


class Stream:
    """The beginning and the end of what comes through a pipe."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.total = 0
        self.ended = False
        self._kept = bytearray()

    def read(self) -> None:
        chunk = os.read(self.descriptor, 1 << 16)
        self.ended = not chunk
        self.total += len(chunk)
        self._kept += chunk
        del self._kept[KEPT_AT_EACH_END:-KEPT_AT_EACH_END]

    def text(self) -> str:
        while not self.ended and select.select([self.descriptor], [], [], 0)[0]:
            self.read()
        kept = self._kept
        if self.total > len(kept):
            gap = f"\n[{self.total - len(kept):,} bytes are left out]\n".encode()
            kept = kept[:KEPT_AT_EACH_END] + gap + kept[KEPT_AT_EACH_END:]
        return kept.decode(errors="replace")


class Watch:
    def __init__(
        self,
        pid: int,
        printed: int,
        report: int,
        channel: socket.socket,
        limits: Limits,
        allowance: Allowance,
    ) -> None:
        self._pid = pid
        self._printed = Stream(printed)
        self._report = Stream(report)
        self._channel = channel
        self._limits = limits
        self._allowance = allowance
        self._stop_asked: float | None = None
        self._used_before_stop = 0
        self._last_state: os.waitid_result | None = None
        self._next_measure = time.monotonic() + MEASURE_EVERY

    def until_the_end(self) -> Ending:
        """The guest can do nothing more after this. Its parent must still reap it."""
        try:
            limit = self._follow()
        finally:
            os.kill(self._pid, signal.SIGKILL)
            state = self._last_state or os.waitid(os.P_PID, self._pid, os.WEXITED | os.WNOWAIT)
        assert state
        report, status = guest.read_report(self._report.text())
        if state.si_code == os.CLD_EXITED:
            status = state.si_status
        elif state.si_code != os.CLD_STOPPED:
            status = -state.si_status
        if status == -signal.SIGKILL and not limit and self._cpu_seconds() > self._limits.seconds:
            limit = Limit.TIME
        return Ending(status, limit, self._printed.text(), report)

    def _cpu_seconds(self) -> float:
        usage = os.wait4(self._pid, 0)[2]
        return usage.ru_utime + usage.ru_stime

    def _follow(self) -> Limit | None:
        """Until the guest stands still and its report has ended, as it also does if the guest dies."""
        deadline = time.monotonic() + self._limits.seconds
        while time.monotonic() < deadline:
            streams = [stream for stream in (self._printed, self._report) if not stream.ended]
            watched = [self._channel.fileno(), *(stream.descriptor for stream in streams)]
            ready, _, _ = select.select(watched, [], [], max(0, self._next_measure - time.monotonic()))
            if self._channel.fileno() in ready:
                raise SandboxError("The call was given up.")
            for stream in streams:
                if stream.descriptor in ready:
                    stream.read()
            if self._report in streams and self._report.ended:
                self._next_measure = 0
            if self._printed.total + self._report.total > self._limits.output_megabytes << 20:
                return Limit.OUTPUT
            limit = self._measure() if time.monotonic() >= self._next_measure else None
            if limit or self._last_state:
                return limit
        return Limit.TIME

    def _measure(self) -> Limit | None:
        """The guest is stopped for the count, or it could move files out of its way.

        A thread stops only once its write has ended, so one that is slow to stop is counted meanwhile too.
        """
        now = time.monotonic()
        self._next_measure = now + TIME_TO_STOP
        if self._stop_asked is None:
            os.kill(self._pid, signal.SIGSTOP)
            self._stop_asked = now
            self._used_before_stop = self._allowance.used_by_all()
            return None
        still = os.waitid(os.P_PID, self._pid, os.WSTOPPED | os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if still and self._report.ended:
            self._last_state = still
            return None
        if still:
            limit = self._allowance.exceeded(self._pid)
            os.kill(self._pid, signal.SIGCONT)
            self._stop_asked = None
            self._next_measure = time.monotonic() + MEASURE_EVERY
            return limit
        if self._allowance.exceeded_unseen(self._pid, self._used_before_stop):
            return Limit.DISK
        if now < self._stop_asked + MEASURE_EVERY:
            return None
        self._stop_asked = now
        return self._allowance.exceeded(self._pid)

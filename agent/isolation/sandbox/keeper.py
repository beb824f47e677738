"""The process that looks after one call. It is not confined, and trusts nothing that the guest gives it."""

import os
import signal
import socket
from contextlib import suppress
from dataclasses import replace

from agent.isolation.sandbox import guest, messages, plain, probes
from agent.isolation.sandbox.folder import Folder, new_folder, sweep
from agent.isolation.sandbox.job import Job, Limit, Limits, Outcome, SandboxError
from agent.isolation.sandbox.setup import Setup
from agent.isolation.sandbox.usage import Allowance
from agent.isolation.sandbox.watch import Ending, Watch

LIMITS_BY_STATUS = {guest.OUT_OF_MEMORY: Limit.MEMORY, guest.OUT_OF_DISK: Limit.DISK}


def keep(setup: Setup | SandboxError, channel: socket.socket, requests: int, replies: int) -> None:
    channel.setblocking(True)
    channel.sendall(messages.READY)
    if isinstance(setup, SandboxError):
        messages.receive(channel)
        _reply(channel, setup)
        return
    try:
        with new_folder(setup.temporary) as folder:
            job, setup = _take_job(channel, folder, setup)
            outcome = _run(job, setup, folder, channel, requests, replies)
    except SandboxError as error:
        _reply(channel, error)
    except OSError as error:
        _reply(channel, SandboxError(f"The sandbox could not run the code: {error.strerror}."))
    else:
        _reply(channel, outcome)
    finally:
        with suppress(ChildProcessError):
            os.wait()
    sweep(setup.temporary)


def _reply(channel: socket.socket, result: Outcome | SandboxError) -> None:
    channel.sendall(messages.DONE)
    messages.send(channel, result)


def _take_job(channel: socket.socket, folder: Folder, setup: Setup) -> tuple[Job, Setup]:
    """The job comes back without its files, which need not stay in memory."""
    call: messages.Call = messages.receive(channel)
    folder.fill(call.job.files)
    if call.probing:
        readable = [*setup.readable, *probes.lay_bait(folder.root)]
        setup = replace(setup, environment=plain, readable=readable)
    return replace(call.job, files={}), setup


def _run(
    job: Job, setup: Setup, folder: Folder, channel: socket.socket, requests: int, replies: int
) -> Outcome:
    allowance = Allowance(folder.root, job.limits)
    printed, printing = os.pipe()
    reported, reporting = os.pipe()
    pipes = guest.Pipes(printing, reporting, requests, replies)
    keeper = os.getpid()
    pid = os.fork()
    if pid == 0:
        guest.live(job, setup, folder, allowance.bytes, pipes, keeper)
    for descriptor in pipes:
        os.close(descriptor)
    ending = Watch(pid, printed, reported, channel, job.limits, allowance).until_the_end()
    if not ending.report.startswith(guest.CONFINED) and ending.limit is None:
        raise SandboxError(f"The code could not be confined, so it was not run: {ending.report}.")
    limit = allowance.exceeded() or ending.limit or LIMITS_BY_STATUS.get(ending.status)
    outcome = Outcome(ending.printed, _error(ending, limit, job.limits), limit)
    if limit in (Limit.DISK, Limit.FILES):
        return outcome
    files, removed = folder.changes()
    return replace(outcome, files=files, removed=removed)


def _error(ending: Ending, limit: Limit | None, limits: Limits) -> str | None:
    report = ending.report.removeprefix(guest.CONFINED).strip()
    if limit:
        return f"{report}\n{limits.explain(limit)}".strip()
    if ending.status == -signal.SIGKILL:
        return "The system killed the code, most likely because the machine ran out of memory."
    if ending.status < 0:
        return f"Python crashed: {signal.strsignal(-ending.status)}.\n{report}".strip()
    if ending.status:
        return report or f"Python ended with status {ending.status}."
    return None

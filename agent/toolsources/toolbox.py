"""The built-in tools and the operator's own, as one list that follows servers coming and going."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import httpx

from agent.secrets import credentials
from agent.secrets.scrubber import GrowingScrubber, Scrubber
from agent.tool import Tool, in_thread
from agent.toolsources import names
from agent.toolsources.sign_in import SignIn, SignInError, TokenStore, Vault, pasted_address
from agent.toolsources.source import ConfigError, Source, SourceError
from agent.toolsources.supervisor import SourceSupervisor, name_taken

log = logging.getLogger(__name__)

MAX_PROBLEM_CHARS = 1_000
SETTLE_SECONDS = 30.0


@dataclass(frozen=True)
class Reloaded:
    """The names of the tools that a reload affected, and the fault of each source that failed."""

    added: list[str]
    removed: list[str]
    changed: list[str]
    failed: dict[str, str]


class Toolbox:
    """Reads the configs when made (ValueError if it cannot), and keeps the sources up while entered.

    With `tokens`, MCP servers can be signed in to. `on_secrets` is given `secrets` whenever they change.
    """

    def __init__(
        self,
        builtin: Sequence[Tool],
        *,
        client: httpx.AsyncClient,
        folder: Path | None = None,
        mcp_config: Path | None = None,
        openapi_config: Path | None = None,
        skills_dir: Path | None = None,
        no_approval: Collection[str] = (),
        secrets: Collection[str] = (),
        variables: Mapping[str, str] = {},
        tokens: TokenStore | None = None,
        on_secrets: Callable[[frozenset[str]], None] = lambda secrets: None,
    ) -> None:
        paths = {"folder": folder, "skills": skills_dir, "mcp": mcp_config, "openapi": openapi_config}
        self._paths = {kind: path for kind, path in paths.items() if path}
        self._client = client
        self._variables = variables
        self._no_approval = frozenset(no_approval)
        self._secrets = GrowingScrubber(on_secrets)
        self._vault = None if tokens is None else Vault(tokens, self._secrets.add_tokens)
        self._supervisors: dict[str, SourceSupervisor] = {}
        self._status: dict[str, str] = {}
        self.changes = 0  # counts the times that `tools` may have changed
        self._tasks: set[asyncio.Task[None]] = set()
        self._reloading = asyncio.Lock()
        self._sources = {kind: self._read(kind, variables) for kind in self._paths}
        self._secrets.add([*secrets, *credentials.in_variables(variables.items())])
        self._unstarted = self._adopt(self._sources)
        self._builtin = [self._prepared(tool, tool.name, "built-in") for tool in builtin]
        self._gather()

    async def __aenter__(self) -> Self:
        self._start(self._unstarted)
        self._unstarted = []
        return self

    async def __aexit__(self, *exception: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    @property
    def tools(self) -> list[Tool]:
        """The tools that are available now: the built-in ones, then each source's."""
        return list(self._tools)

    @property
    def secrets(self) -> frozenset[str]:
        """Every spelling of the secrets that were given or found in variables, configs and tokens."""
        return self._secrets.secrets

    @property
    def scrubber(self) -> Scrubber:
        """A scrubber that follows `secrets` as they change."""
        return self._secrets

    def status(self) -> dict[str, str]:
        """Return what is wrong with each of the operator's sources, or "" for one that works."""
        return dict(self._status)

    async def settled(self, timeout: float) -> None:
        """Wait until each source has connected or failed once, but no longer than `timeout` seconds."""
        await self._wait_until_tried(list(self._supervisors.values()), timeout)

    def starting(self) -> dict[str, str]:
        """Return the sources that have no tools yet and have not failed, each with its tools' prefix."""
        supervisors = self._supervisors.items()
        sources = [name for name, each in supervisors if each.starting and not each.stand_in]
        return {name: self._prefixes.get(name, "") for name in sources}

    async def wait_for_start(self, sources: Collection[str]) -> None:
        """Wait for these sources to connect or fail, but only in the first SETTLE_SECONDS of each."""
        supervisors = [each for name, each in self._supervisors.items() if name in sources]
        for supervisor in supervisors:
            seconds_left = supervisor.made_at + SETTLE_SECONDS - time.monotonic()
            if seconds_left > 0:
                await self._wait_until_tried([supervisor], seconds_left)

    async def reload(
        self, variables: Mapping[str, str] | None = None, timeout: float = SETTLE_SECONDS
    ) -> Reloaded:
        """Read everything again. What is broken keeps its old tools, and tools in use go on working."""
        async with self._reloading:
            if variables is not None:
                self._variables = variables
            self._secrets.add(credentials.in_variables(self._variables.items()))
            before = self._fingerprints()
            sources = dict(self._sources)
            failed = {}
            for kind, path in self._paths.items():
                try:
                    sources[kind] = await in_thread(self._read, kind, self._variables)
                except ValueError as error:
                    problem = error.problem if isinstance(error, ConfigError) else str(error)
                    failed[path.name] = self._for_operator(problem)
            try:
                self._start(self._adopt(sources))
            except ValueError as error:
                failed["names"] = self._for_operator(str(error))
            self._gather()
            await self.settled(timeout)
            after = self._fingerprints()
            return Reloaded(
                added=[name for name in after if name not in before],
                removed=[name for name in before if name not in after],
                changed=[name for name in after if name in before and before[name] != after[name]],
                failed=failed | {name: problem for name, problem in self._status.items() if problem},
            )

    def sign_ins(self) -> dict[str, bool]:
        """Return the name of each MCP server that can be signed in to, and whether it asks for that."""
        return {name: supervisor.needs_sign_in for name, supervisor in self._signable().items()}

    async def sign_in_link(self, server: str, person: str) -> str:
        """Return a link for the person to open within 30 minutes, or raise SignInError."""
        with self._scrubbed_errors():
            return await (await self._sign_in(server)).link(person)

    async def finish_sign_in(self, pasted: str, person: str) -> str:
        """Finish a sign-in with the address at which the person's browser ended.

        Any process can do it. It returns the server's name, or raises SignInError.
        """
        address = pasted_address(pasted)
        if not address:
            raise SignInError("no_address", "That is not the address at which the sign-in ended.")
        with self._scrubbed_errors():
            for server in self._signable():
                try:
                    sign_in = await self._sign_in(server)
                except SourceError:  # its settings are wrong, so it has given no link
                    continue
                if await sign_in.finish(address, person):
                    await self.reconnect(server)
                    return server
        raise SignInError("no_server", "That sign-in is for a server that is no longer there.")

    async def sign_out(self, server: str) -> None:
        """Forget the server's tokens, or raise SignInError."""
        with self._scrubbed_errors():
            await (await self._sign_in(server)).forget()
        await self.reconnect(server)

    async def reconnect(self, server: str, timeout: float = SETTLE_SECONDS) -> None:
        """Connect now and not at the next retry, as is needed after a sign-in in another process."""
        if supervisor := self._supervisors.get(f"mcp:{server}"):
            supervisor.renew()
            await self._wait_until_tried([supervisor], timeout)

    def _signable(self) -> dict[str, SourceSupervisor]:
        return {each.source.prefix or "": each for each in self._supervisors.values() if each.source.sign_in}

    async def _sign_in(self, server: str) -> SignIn:
        supervisor = self._signable().get(server)
        if not supervisor or not supervisor.source.sign_in:
            raise SignInError("no_server", f"No MCP server called {server} can be signed in to.")
        return await supervisor.source.sign_in()

    @contextmanager
    def _scrubbed_errors(self) -> Iterator[None]:
        try:
            yield
        except (SignInError, SourceError) as error:
            reason = error.reason if isinstance(error, SignInError) else "failed"
            raise SignInError(reason, self._for_operator(str(error))) from None

    def _read(self, kind: str, variables: Mapping[str, str]) -> list[Source]:
        """Read the sources of one kind. Its module is imported here, so that an unused kind costs nothing."""
        path = self._paths[kind]
        if kind == "mcp":
            from agent.toolsources.mcp import servers

            return list(servers.sources(path, variables, self._vault))
        if kind == "openapi":
            from agent.toolsources.openapi import tools

            return list(tools.sources(path, variables, self._client))
        if kind == "skills":
            from agent.toolsources import skills

            return list(skills.sources(path))
        from agent.toolsources import folder

        return list(folder.sources(path))

    def _adopt(self, by_kind: dict[str, list[Source]]) -> list[SourceSupervisor]:
        """Switch to these sources, and return the new supervisors, which are still to be started.

        If two sources would share a prefix, it raises ValueError before it changes anything.
        """
        sources = [source for group in by_kind.values() for source in group]
        self._prefixes = names.prefixes(sources)
        self._sources = by_kind
        self._secrets.add(secret for source in sources for secret in source.secrets)
        earlier = self._supervisors
        self._supervisors = {}
        new = []
        for source in sources:
            old = earlier.pop(source.name, None)
            if old and (source is old.source or (source.refresh and source.version == old.source.version)):
                self._supervisors[source.name] = old
                old.renew()
                continue
            name = partial(names.named, prefix=self._prefixes.get(source.name, ""))
            supervisor = SourceSupervisor(source, name, self._prepared, self._gather)
            self._supervisors[source.name] = supervisor
            new.append(supervisor)
            if old:
                supervisor.replace(old)
        for gone in earlier.values():
            gone.retire()
        return new

    def _start(self, supervisors: Iterable[SourceSupervisor]) -> None:
        for supervisor in supervisors:
            task = asyncio.create_task(supervisor.run())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _wait_until_tried(self, supervisors: Sequence[SourceSupervisor], timeout: float) -> None:
        try:
            async with asyncio.timeout(timeout):
                for supervisor in supervisors:
                    await supervisor.tried.wait()
        except TimeoutError:
            late = [each.source.name for each in supervisors if not each.tried.is_set()]
            log.info("Going on without %s", ", ".join(late))

    def _gather(self) -> None:
        """Rebuild the list of tools and the status from all supervisors, and log what has changed."""
        tools = {tool.name: tool for tool in self._builtin}
        status = {}
        for name, supervisor in self._supervisors.items():
            # A prefix is its server's even while that is down, so a name never passes to another source.
            reserved = tuple(prefix for owner, prefix in self._prefixes.items() if owner != name)
            problems = [supervisor.problem, supervisor.source.note]
            offered = supervisor.tools
            for tool in offered:
                if tool.name.startswith(reserved) or tools.setdefault(tool.name, tool) is not tool:
                    problems.append(name_taken(tool.name))
            if supervisor.stand_in and offered:
                problems.append("its earlier tools stay")
            status[name] = self._for_operator("; ".join(filter(None, problems)))
            if not supervisor.starting and status[name] != self._status.get(name):
                level = logging.WARNING if status[name] else logging.INFO
                log.log(level, "Tools from %s: %s", name, status[name] or f"{len(offered)} ready")
        self._tools = list(tools.values())
        self._status = status
        self.changes += 1

    def _fingerprints(self) -> dict[str, object]:
        """Return, for each tool, a value that differs once the tool has changed."""
        versions = {name: supervisor.version for name, supervisor in self._supervisors.items()}
        return {
            tool.name: (tool.description, tool.parameters, tool.source, versions.get(tool.source))
            for tool in self._tools
        }

    def _for_operator(self, problem: str) -> str:
        """Make a problem one line of bounded length, with no secret in it."""
        return " ".join(self._secrets.text(problem).split())[:MAX_PROBLEM_CHARS]

    def _prepared(self, tool: Tool, name: str, source: str) -> Tool:
        if name in self._no_approval:
            tool = replace(tool, approval=False, guarded=False)
        return replace(self._secrets.tool(tool), name=name, source=source)

"""The built-in tools and the operator's own, as one list that follows servers coming and going."""

import asyncio
import logging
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
from agent.toolsources.sign_in import NEEDS_SIGN_IN, SignIn, SignInError, TokenStore, Vault, pasted_address
from agent.toolsources.source import Source, SourceError
from agent.toolsources.supervisor import STARTING, SourceSupervisor, taken

log = logging.getLogger(__name__)

MAX_PROBLEM_CHARS = 1_000
SETTLE_SECONDS = 30.0


@dataclass(frozen=True)
class Reloaded:
    """The names of tools, and what is wrong with each source or config that has a fault."""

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
        self._client, self._variables, self._no_approval = client, variables, frozenset(no_approval)
        self._secrets = GrowingScrubber(on_secrets)
        self._vault = None if tokens is None else Vault(tokens, self._secrets.add_tokens)
        self._supervisors: dict[str, SourceSupervisor] = {}
        self._status: dict[str, str] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._reloading = asyncio.Lock()
        self._sources = {kind: self._read(kind, variables) for kind in self._paths}
        self._secrets.add([*secrets, *credentials.in_variables(variables.items())])
        self._unstarted = self._adopt(self._sources)
        self._builtin = [self._offered(tool, tool.name, "built-in") for tool in builtin]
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
        """What is available now: the built-in tools, then each source's. An unchanged one is reused."""
        return list(self._tools)

    @property
    def secrets(self) -> frozenset[str]:
        """Those given, and those in the variables, configs and tokens, also in their escaped spellings."""
        return self._secrets.secrets

    @property
    def scrubber(self) -> Scrubber:
        """It follows `secrets` as they change."""
        return self._secrets

    def status(self) -> dict[str, str]:
        """For each of the operator's sources, "" or what is wrong with it."""
        return dict(self._status)

    async def settled(self, timeout: float) -> None:
        """Wait until each source has connected or failed once, but no longer than `timeout` seconds."""
        await self._tried(list(self._supervisors.values()), timeout)

    async def reload(
        self, variables: Mapping[str, str] | None = None, timeout: float = SETTLE_SECONDS
    ) -> Reloaded:
        """Read everything again. What is broken keeps its old tools, and tools in use go on working."""
        async with self._reloading:
            self._variables = self._variables if variables is None else variables
            self._secrets.add(credentials.in_variables(self._variables.items()))
            before, sources, failed = self._outline(), dict(self._sources), {}
            for kind, path in self._paths.items():
                try:
                    sources[kind] = await in_thread(self._read, kind, self._variables)
                except ValueError as error:
                    failed[path.name] = self._worded(str(error).removeprefix(f"{path}: "))
            try:
                self._start(self._adopt(sources))
            except ValueError as error:
                failed["names"] = self._worded(str(error))
            self._gather()
            await self.settled(timeout)
            after = self._outline()
            return Reloaded(
                [name for name in after if name not in before],
                [name for name in before if name not in after],
                [name for name in after if before.get(name, after[name]) != after[name]],
                failed | {name: problem for name, problem in self._status.items() if problem},
            )

    def sign_ins(self) -> dict[str, bool]:
        """The name of each MCP server that could be signed in to, and whether it asks for that."""
        return {name: NEEDS_SIGN_IN in supervisor.problem for name, supervisor in self._signable().items()}

    async def sign_in_link(self, server: str, person: str) -> str:
        """For the person to open within 30 minutes. Like the next two, it raises SignInError."""
        with self._scrubbed_errors():
            return await (await self._sign_in(server)).link(person)

    async def finish_sign_in(self, pasted: str, person: str) -> str:
        """From the address at which that person's browser ended, in any process. Gives the server's name."""
        if not (address := pasted_address(pasted)):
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
        with self._scrubbed_errors():
            await (await self._sign_in(server)).forget()
        await self.reconnect(server)

    async def reconnect(self, server: str, timeout: float = SETTLE_SECONDS) -> None:
        """Do now what would happen within half a minute, as after a sign-in in another process."""
        if supervisor := self._supervisors.get(f"mcp:{server}"):
            supervisor.renew()
            await self._tried([supervisor], timeout)

    def _signable(self) -> dict[str, SourceSupervisor]:
        return {each.source.prefix or "": each for each in self._supervisors.values() if each.source.sign_in}

    async def _sign_in(self, server: str) -> SignIn:
        if not (supervisor := self._signable().get(server)) or not supervisor.source.sign_in:
            raise SignInError("no_server", f"No MCP server called {server} can be signed in to.")
        return await supervisor.source.sign_in()

    @contextmanager
    def _scrubbed_errors(self) -> Iterator[None]:
        try:
            yield
        except (SignInError, SourceError) as error:
            reason = error.reason if isinstance(error, SignInError) else "failed"
            raise SignInError(reason, self._worded(str(error))) from None

    def _read(self, kind: str, variables: Mapping[str, str]) -> list[Source]:
        """A kind's module is imported only if it is used."""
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
        """Gives the supervisors that are new. Raises ValueError before it changes anything."""
        sources = [source for group in by_kind.values() for source in group]
        self._prefixes, self._sources = names.prefixes(sources), by_kind
        self._secrets.add(secret for source in sources for secret in source.secrets)
        earlier, self._supervisors, new = self._supervisors, {}, []
        for source in sources:
            old = earlier.pop(source.name, None)
            if old and (source is old.source or (source.refresh and source.version == old.source.version)):
                self._supervisors[source.name] = old
                old.renew()
                continue
            name = partial(names.named, prefix=self._prefixes.get(source.name, ""))
            self._supervisors[source.name] = supervisor = SourceSupervisor(
                source, name, self._offered, self._gather
            )
            new.append(supervisor)
            if old:
                supervisor.replace(old)
        for gone in earlier.values():
            gone.retire()
        return new

    def _start(self, supervisors: Iterable[SourceSupervisor]) -> None:
        for supervisor in supervisors:
            self._tasks.add(task := asyncio.create_task(supervisor.run()))
            task.add_done_callback(self._tasks.discard)

    async def _tried(self, supervisors: Sequence[SourceSupervisor], timeout: float) -> None:
        try:
            async with asyncio.timeout(timeout):
                for supervisor in supervisors:
                    await supervisor.tried.wait()
        except TimeoutError:
            log.info(
                "Going on without %s", ", ".join(s.source.name for s in supervisors if not s.tried.is_set())
            )

    def _gather(self) -> None:
        tools, status = {tool.name: tool for tool in self._builtin}, {}
        for name, supervisor in self._supervisors.items():
            # A prefix is its server's even while that is down, so a name never passes to another source.
            reserved = tuple(prefix for owner, prefix in self._prefixes.items() if owner != name)
            problems, offered = [supervisor.problem], supervisor.tools
            for tool in offered:
                if tool.name.startswith(reserved) or tools.setdefault(tool.name, tool) is not tool:
                    problems.append(taken(tool.name))
            problems += ["its earlier tools stay"] if supervisor.before and offered else []
            status[name] = self._worded("; ".join(filter(None, problems)))
            if supervisor.problem != STARTING and status[name] != self._status.get(name):
                level = logging.WARNING if status[name] else logging.INFO
                log.log(level, "Tools from %s: %s", name, status[name] or f"{len(offered)} ready")
        self._tools, self._status = list(tools.values()), status

    def _outline(self) -> dict[str, object]:
        versions = {name: supervisor.version for name, supervisor in self._supervisors.items()}
        return {t.name: (t.description, t.parameters, t.source, versions.get(t.source)) for t in self._tools}

    def _worded(self, problem: str) -> str:
        return " ".join(self._secrets.text(problem).split())[:MAX_PROBLEM_CHARS]

    def _offered(self, tool: Tool, name: str, source: str) -> Tool:
        if name in self._no_approval:
            tool = replace(tool, approval=False, guarded=False)
        return replace(self._secrets.tool(tool), name=name, source=source)

"""Which server to talk to. All keys share one slot, so on a Cluster too it is just one."""

import asyncio
import logging
import re
import time
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import ConnectionError, OutOfMemoryError, RedisError, ResponseError

log = logging.getLogger(__name__)

WATCH_SECONDS = 1.0
ASK_SECONDS = 2.0
WAIT_MS = 200
REPLICA_SECONDS = 10.0  # a replica that is silent for this long is no longer waited for
_MARK_WHEN_FULL = "redis.call('DEL', KEYS[1]) return redis.call('SET', KEYS[1], 1)"
_NOT_OFFERED = re.compile(
    "unknown command|no permissions|not (allowed|supported|available)|unsupported", re.I
)


class Primary:
    """Raises ValueError for a URL that it cannot read."""

    def __init__(self, url: str, prefix: str) -> None:
        self._url = urlsplit(url)
        self._mark = prefix + "replicated"
        self._scheme, _, self.topology = self._url.scheme.partition("+")
        self._login, _, seeds = self._url.netloc.rpartition("@")
        self._guides = seeds.split(",")
        self._options = dict(parse_qsl(self._url.query))
        self._sentinel_login = ":" + quote(self._options.pop("sentinel_password", ""), safe="")
        self._service, _, self._db = self._url.path.lstrip("/").partition("/")
        if self.topology not in ("", "cluster", "sentinel" if self._service else ""):
            raise ValueError
        self._clients: dict[str, Redis] = {}
        self.client, *_ = map(self._node, self._guides) if self.topology else [self._client(url)]
        self.replicas = 0
        self._can_wait = True

    async def locate(self) -> None:
        """Find the primary, and count the replicas that keep up with it."""
        cause: object = None
        for guide in list(self._guides):
            try:
                async with asyncio.timeout(ASK_SECONDS):
                    client = self._node(address := await self._ask(guide))
                    replicas = await self._acknowledged(client, 99)
            except (RedisError, OSError) as error:
                cause = str(error) or "no reply in time"
                self._guides.append(self._guides.pop(self._guides.index(guide)))
                continue
            if client is not self.client or replicas > self.replicas:
                log.info("The Redis primary is %s. Replicas that keep up: %d", address, replicas)
                # One failover often brings on another, so a replica gets its time to rejoin.
                self.client = client
                self.replicas = max(replicas, min(self.replicas, 1))
            return
        raise ConnectionError(f"no primary was found: {cause}")

    async def watch(self) -> None:
        while self.topology:
            await asyncio.sleep(WATCH_SECONDS)
            with suppress(ConnectionError):
                await self.locate()

    async def confirm(self, client: Redis) -> None:
        """Wait until the replicas have all that `client` has written, so that a failover cannot lose it."""
        deadline = time.monotonic() + REPLICA_SECONDS
        while self.replicas and client is self.client:
            if (count := await self._acknowledged(client, self.replicas)) >= self.replicas:
                break
            if time.monotonic() > deadline:
                log.warning("A Redis replica is silent. Replicas that keep up: %d", count)
                self.replicas = count
        if client is not self.client:
            raise ConnectionError("the primary has changed")

    async def aclose(self) -> None:
        for client in self._clients.values():
            await client.aclose()

    async def _acknowledged(self, client: Redis, wanted: int) -> int:
        """WAIT covers its connection's last write, and so all that anyone wrote before that one."""
        pipeline: Any = client.pipeline(False)
        pipeline.set(self._mark, 1).wait(wanted, WAIT_MS)
        written, count = await pipeline.execute(raise_on_error=False)
        if isinstance(written, OutOfMemoryError):  # a script may still write, and deleting must work
            pipeline.eval(_MARK_WHEN_FULL, 1, self._mark).wait(wanted, WAIT_MS)
            written, count = await pipeline.execute(raise_on_error=False)
        if isinstance(written, Exception):
            raise written
        if not isinstance(count, ResponseError):
            return int(count)
        if not _NOT_OFFERED.search(str(count)):
            raise count
        if self._can_wait:
            log.warning("This Redis refuses WAIT, so a failover may lose its last writes: %s", count)
        self.replicas = 0
        self._can_wait = False
        return 0

    async def _ask(self, guide: str) -> str:
        if self.topology == "sentinel":
            url = f"{self._scheme}://{self._sentinel_login}@{guide}?{urlencode(self._options)}"
            sentinel: Any = self._client(url)
            if found := await sentinel.execute_command("SENTINEL", "get-master-addr-by-name", self._service):
                return _address(*found)
            raise ConnectionError(f"Sentinel knows no service called {self._service}")
        pipeline: Any = self._node(guide).pipeline(False)
        pipeline.execute_command("CLUSTER", "KEYSLOT", self._mark).execute_command("CLUSTER", "SLOTS")
        slot, ranges = await pipeline.execute()
        for first, last, *nodes in ranges:
            if first <= slot <= last:
                addresses = [_address(host, port) if host else guide for host, port, *_ in nodes]
                self._guides += [address for address in addresses if address not in self._guides]
                return addresses[0]
        raise ConnectionError(f"no node of the Cluster serves slot {slot}")

    def _node(self, address: str) -> Redis:
        return self._client(f"{self._scheme}://{self._login}@{address}/{self._db}?{urlencode(self._options)}")

    def _client(self, url: str) -> Redis:
        if url not in self._clients:
            options: Any = {"decode_responses": True, "protocol": 2, "socket_timeout": None}
            self._clients[url] = Redis.from_pool(BlockingConnectionPool.from_url(url, **options))
        return self._clients[url]


def _address(host: str, port: int | str) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

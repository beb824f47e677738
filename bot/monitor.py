"""Health, readiness and Prometheus metrics."""

import asyncio
from functools import partial
from typing import Any, get_args

from aiohttp.web import Request, Response, get
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from bot.store.database import Database, Unavailable
from bot.store.queue import Queue

Latency = partial(Histogram, buckets=(0.1, 0.25, 0.5, 1, 2, 5, 10, 20, 60, 300))
METRICS: dict[str, tuple[Any, ...]] = {
    "turn_seconds": (Latency, "How long runs took, without waits for approval", "ending"),
    "model_seconds": (Latency, "How long the model took for one reply", "model"),
    "tokens": (Counter, "Tokens of runs, as the model's server reported them", "model", "direction"),
    "tool_calls": (Counter, "Tool calls that have a result", "tool", "outcome"),
    "telegram_errors": (Counter, "Calls that met a 429 or an outage", "kind"),
    "jobs_set_aside": (Counter, "Jobs that kept failing", "queue"),
    "queue_lanes": (Gauge, "Chats or timers that have jobs", "queue"),
    "queue_age_seconds": (Gauge, "How long the oldest due lane has waited for a worker", "queue"),
    "ready": (Gauge, "1 if /readyz would succeed"),
}


class Monitor:
    def __init__(self) -> None:
        self.database: Database | None = None  # set while the bot takes work
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._metrics = {
            name: kind(f"thinkaloud_{name}", text, labels, registry=self._registry)
            for name, (kind, text, *labels) in METRICS.items()
        }
        self.routes = [
            get("/healthz", self._healthy),
            get("/readyz", self._ready),
            get("/metrics", self._report),
        ]

    def record(self, name: str, value: float, *labels: str) -> None:
        metric = self._metrics[name].labels(*labels) if labels else self._metrics[name]
        if isinstance(metric, Histogram):
            metric.observe(value)
        elif isinstance(metric, Counter):
            metric.inc(value)
        else:
            metric.set(value)

    async def _healthy(self, _: Request) -> Response:
        return Response(text="ok")

    async def _ready(self, _: Request) -> Response:
        return Response(text="ok") if await self._read_queues() else Response(text="not ready", status=503)

    async def _report(self, _: Request) -> Response:
        self.record("ready", await self._read_queues())
        return Response(body=generate_latest(self._registry), content_type="text/plain; version=0.0.4")

    async def _read_queues(self) -> bool:
        """Records the queues' backlogs, and returns whether the bot can work."""
        database = self.database
        if not database:
            return False
        try:
            async with asyncio.timeout(1):
                backlogs = await database.attempt(*(("backlog", queue) for queue in get_args(Queue)))
        except (Unavailable, TimeoutError):
            return False
        for queue, (lanes, ms) in zip(get_args(Queue), backlogs, strict=True):
            self.record("queue_lanes", lanes, queue)
            self.record("queue_age_seconds", ms / 1000, queue)
        return not database.waiting

"""Wires the bot together and runs it."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any

from telegram import Bot
from telegram.error import InvalidToken, TelegramError

from agent.model import ModelError
from agent.net.http import http_client
from bot import metrics
from bot.backoff import backoff
from bot.delivery import ephemeral, outbox
from bot.delivery.connection import Connection
from bot.errors import SetupError
from bot.feature import Spawn, Work
from bot.features import FEATURES
from bot.features.erasure.jobs import expire_conversations
from bot.heartbeat import Pulse
from bot.intake import command_menus, polling, router
from bot.jobs import Ask, Decide
from bot.policy import alerts
from bot.policy.access import bot_admins
from bot.prices import Prices
from bot.questions import work as opening
from bot.run import apology
from bot.runtime import Runtime
from bot.settings import Settings
from bot.store import changes, chats, upkeep
from bot.store.database import Database, open_database
from bot.store.embedded.server import Complaint, embedded_server
from bot.store.ops import Write
from bot.store.queue import Lease
from bot.store.tokens import Tokens
from bot.wiring import equip
from bot.worker import Poller, Worker

log = logging.getLogger(__name__)

TOOL_SOURCES_SECONDS = 5
UPKEEP_SECONDS = 10  # with a lease's grace, the longest that a dead process's runs wait for an idle one
PURGE_RETRY_SECONDS = 300
RETENTION_SWEEP_SECONDS = 3600
JOBS: dict[type, Any] = {Ask: opening.answer, Decide: opening.decide}
JOBS[ephemeral.Whisper] = lambda runtime, lease, job: ephemeral.deliver(runtime.bot, lease, job)
JOBS |= {job: handler for feature in FEATURES for job, handler in feature.jobs.items()}
UPDATES = sorted(
    {"message", "edited_message", "callback_query"}.union(*(feature.on_update for feature in FEATURES))
)


async def serve(settings: Settings) -> None:
    """Until cancelled; then the runs in hand go to other processes, or to the next start."""
    bot_id, follower = settings.bot_id, changes.Follower()
    opened = asyncio.Future[Database]()
    async with AsyncExitStack() as stack:
        if settings.metrics_port:
            from bot.http_server import listening
            from bot.monitor import Monitor

            metrics.listener.set((monitor := Monitor()).record)
            address = settings.listen_host, settings.metrics_port
            await stack.enter_async_context(listening(monitor.routes, *address, "METRICS_PORT"))
        tools = [tool for feature in FEATURES for tool in feature.tools]
        models, toolbox = await stack.enter_async_context(
            equip(settings, tools, Tokens(partial(asyncio.shield, opened)))
        )
        complaint = Complaint()
        server = embedded_server(settings.data_dir, settings.redis_url.get_secret_value(), complaint)
        url = await stack.enter_async_context(server)
        database = await stack.enter_async_context(open_database(url, bot_id, patient=True))
        await upkeep.upgrade(database)
        await upkeep.assume_limit(database)
        opened.set_result(database)
        bot = await stack.enter_async_context(_telegram(settings))
        prices = Prices(models, settings.image_model, settings.speech_model)
        runtime = Runtime(settings, database, bot, models, toolbox, prices, FEATURES, JOBS)
        spawn = await stack.enter_async_context(_background(runtime))
        outages = alerts.Outages(runtime, complaint.recent)
        spawn(outages.learn_admins)
        spawn(outages.watch)
        for feature in FEATURES:
            if feature.on_start:
                feature.on_start(spawn)
        turns = runtime.work, partial(apology.apologise, runtime)
        updates = partial(_handle, runtime), partial(_apologise, runtime)
        workers = [
            Poller(database, await stack.enter_async_context(_intake(runtime))),
            Worker(database, "updates", *updates, partial(router.first_reads, runtime)),
            Worker(database, "outbox", partial(outbox.deliver, bot)),
            Worker(database, "menus", partial(command_menus.register, runtime)),
            Worker(database, "turns", *turns, partial(opening.first_reads, runtime)),
            Worker(database, "chores", *turns),
        ]
        await database.run(
            polling.ensure(), command_menus.refresh(), *(w for f in FEATURES for w in f.at_start)
        )
        await _announce(runtime)
        async with asyncio.TaskGroup() as group:
            pulse = Pulse(runtime, workers, outages, UPKEEP_SECONDS)
            handlers = {name: work for feature in FEATURES for name, work in feature.on_change.items()}
            group.create_task(pulse.relay_signals())
            group.create_task(workers[0].run())
            group.create_task(pulse.beat(follower, handlers, spawn))
            group.create_task(_purge_disk(runtime))
            group.create_task(_apply_retention(runtime))
            group.create_task(_learn_context(runtime))
            # Updates are stored meanwhile. A run that resumed now would miss its tools.
            await asyncio.gather(
                toolbox.settled(TOOL_SOURCES_SECONDS), runtime.prices.load(settings.model_names)
            )
            for worker in workers[1:]:
                group.create_task(worker.run())
            if settings.metrics_port:
                monitor.database = database


async def _handle(runtime: Runtime, lease: Lease) -> None:
    for feature in runtime.features:
        if feature.screen and await feature.screen(runtime, lease):
            return
    await router.handle(runtime, lease)


async def _apologise(runtime: Runtime, lease: Lease) -> list[Write]:
    for feature in runtime.features:
        if feature.redact:
            lease.job = feature.redact(runtime, lease.job)
    return await router.apologise(runtime, lease)


@asynccontextmanager
async def _background(runtime: Runtime) -> AsyncIterator[Spawn]:
    tasks = set[asyncio.Task[None]]()

    async def logged(work: Work) -> None:
        try:
            await work(runtime)
        except Exception:
            log.exception("Work in the background failed")

    def spawn(work: Work) -> None:
        tasks.add(task := asyncio.create_task(logged(work)))
        task.add_done_callback(tasks.discard)

    try:
        yield spawn
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


@asynccontextmanager
async def _intake(runtime: Runtime) -> AsyncIterator[Callable[[Lease], Awaitable[None]]]:
    """Gives the job that only one process does at a time."""
    settings = runtime.settings
    if not settings.webhook_url:
        async with http_client(proxy=telegram_proxy(settings)) as client:
            yield partial(polling.poll, runtime.bot, client, UPDATES)
        return
    from bot.http_server import listening
    from bot.intake import webhook

    route = webhook.route(runtime.database, settings.webhook_url, settings.webhook_key)
    async with listening([route], settings.listen_host, settings.port, "PORT"):
        log.info("The webhook listens on %s:%d", settings.listen_host, settings.port)
        yield partial(webhook.keep_set, runtime.bot, settings.webhook_url, settings.webhook_key, UPDATES)


def telegram_proxy(settings: Settings) -> str | None:
    machines = settings.https_proxy if settings.telegram_api_url.startswith("https:") else None
    return settings.telegram_proxy.get_secret_value() or machines


def telegram_bot(settings: Settings) -> Bot:
    request = Connection(telegram_proxy(settings))
    root, token = settings.telegram_api_url, settings.telegram_bot_token.get_secret_value()
    return Bot(token, f"{root}/bot", f"{root}/file/bot", request=request, get_updates_request=request)


@asynccontextmanager
async def _telegram(settings: Settings) -> AsyncIterator[Bot]:
    bot = telegram_bot(settings)
    try:
        for delay in backoff(0.5):
            try:
                await bot.initialize()
                break
            except InvalidToken:
                raise SetupError(
                    "TELEGRAM_BOT_TOKEN was refused. Copy it from @BotFather, or check TELEGRAM_API_URL."
                ) from None
            except TelegramError as error:
                log.warning("Telegram cannot be reached (%s). Trying again; TELEGRAM_PROXY may help.", error)
                await asyncio.sleep(delay)
        yield bot
    finally:
        await bot.request.shutdown()


async def _announce(runtime: Runtime) -> None:
    log.info("Running as @%s on %s", runtime.bot.username, runtime.settings.model_names[0])
    for risk in await upkeep.risks(runtime.database):
        log.warning("%s", risk)
    if not await bot_admins(runtime):
        code = await runtime.database.read(chats.admin_code(secrets.token_urlsafe(18)))
        link = f"https://t.me/{runtime.bot.username}?start={code}"
        print(f"This bot has no admin yet. Whoever opens this link first becomes one: {link}", flush=True)


async def _purge_disk(runtime: Runtime) -> None:
    """For what is deleted with nobody waiting, and for what /forget could not get off the disk."""
    while not runtime.settings.redis_url:  # anyone else's server is theirs to look after
        await runtime.disk.behind.wait()
        for delay in backoff(UPKEEP_SECONDS / 2, PURGE_RETRY_SECONDS):
            await asyncio.sleep(delay)
            await runtime.disk.rest()
            runtime.disk.behind.clear()
            if await runtime.disk.purge(runtime.database):
                break


async def _apply_retention(runtime: Runtime) -> None:
    while days := runtime.settings.retention_days:
        await expire_conversations(runtime, days)
        await asyncio.sleep(RETENTION_SWEEP_SECONDS)


async def _learn_context(runtime: Runtime) -> None:
    """It may take a request to find out, and the first question should not wait for that."""
    settings, models = runtime.settings, runtime.models
    default, *others = filter(None, [*settings.model_names, settings.fallback_model, settings.vision_model])
    with suppress(ModelError):
        await asyncio.gather(models.get(default).context_tokens(), *map(models.warm, others))

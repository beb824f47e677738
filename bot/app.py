"""Wires the bot together and runs it."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from telegram import Bot
from telegram.error import InvalidToken, TelegramError

from agent.model import ModelError
from agent.net.http import http_client
from bot import metrics
from bot.backoff import backoff
from bot.delivery import ephemeral, outbox
from bot.delivery.connection import Connection
from bot.errors import SetupError
from bot.feature import Feature, lua_of
from bot.features import FEATURES
from bot.heartbeat import Heartbeat
from bot.intake import command_menus, polling, router
from bot.intake.handlers import UpdateHooks
from bot.jobs import Job
from bot.policy import alerts
from bot.policy.access import bot_admins
from bot.prices import Prices
from bot.questions import messages, work
from bot.questions.declaration import QUESTIONS
from bot.run import apology
from bot.runtime import JobHandler, Runtime, Spawn, Work
from bot.settings import Settings
from bot.store import changes, chats, migrations, upkeep
from bot.store.database import Database, open_database
from bot.store.embedded.server import Complaint, embedded_server
from bot.store.queue import Lease
from bot.store.tokens import Tokens
from bot.wiring import equip
from bot.worker import Poller, Worker

if TYPE_CHECKING:  # it is imported only if metrics are on
    from bot.monitor import Monitor

log = logging.getLogger(__name__)

TOOL_SOURCES_SECONDS = 5
UPKEEP_SECONDS = 10  # with a lease's grace, the longest that a dead process's runs wait for an idle one
PURGE_RETRY_SECONDS = 300


def all_features() -> list[Feature]:
    return [QUESTIONS, *FEATURES]


async def serve(settings: Settings) -> None:
    """Until cancelled; then the runs in hand go to other processes, or to the next start."""
    features = all_features()
    async with AsyncExitStack() as stack:
        monitor = await _monitor(settings, stack)
        complaint = Complaint()
        runtime = await _runtime(settings, features, complaint, stack)
        database = runtime.database
        spawn = await stack.enter_async_context(_background(runtime))
        outages = alerts.Outages(runtime, complaint.recent)
        spawn(outages.learn_admins)
        spawn(outages.watch)
        alerts.warn_of_unseen_failures(spawn)
        for feature in features:
            if feature.process.on_start:
                feature.process.on_start(spawn)
        poller = Poller(database, await stack.enter_async_context(_intake(runtime)))
        workers = _workers(runtime)
        at_start = [write for feature in features for write in feature.process.at_start]
        await database.run(polling.ensure(), command_menus.refresh(), *at_start)
        await _announce(runtime)
        heartbeat = Heartbeat(runtime, [poller, *workers], outages, UPKEEP_SECONDS)
        on_change = {name: run for feature in features for name, run in feature.process.on_change.items()}
        async with asyncio.TaskGroup() as group:
            group.create_task(heartbeat.relay_signals())
            group.create_task(poller.run())
            group.create_task(heartbeat.beat(changes.Follower(), on_change, spawn))
            group.create_task(_purge_disk(runtime))
            group.create_task(_learn_context(runtime))
            # Updates are stored meanwhile. A run that resumed now would miss its tools.
            tools_are_up = runtime.toolbox.settled(TOOL_SOURCES_SECONDS)
            await asyncio.gather(tools_are_up, runtime.prices.load(settings.model_names))
            for worker in workers:
                group.create_task(worker.run())
            if monitor:
                monitor.database = database


async def _monitor(settings: Settings, stack: AsyncExitStack) -> "Monitor | None":
    if not settings.metrics_port:
        return None
    from bot.http_server import listening
    from bot.monitor import Monitor

    monitor = Monitor()
    metrics.listener.set(monitor.record)
    server = listening(monitor.routes, settings.listen_host, settings.metrics_port, "METRICS_PORT")
    await stack.enter_async_context(server)
    return monitor


async def _runtime(
    settings: Settings, features: Sequence[Feature], complaint: Complaint, stack: AsyncExitStack
) -> Runtime:
    """Opens the models, the tools, Redis and Telegram."""
    enter = stack.enter_async_context
    opened = asyncio.Future[Database]()  # MCP servers start at once, and ask for their tokens meanwhile
    tools = [tool for feature in features for tool in feature.tools]
    models, toolbox = await enter(equip(settings, tools, Tokens(partial(asyncio.shield, opened))))
    url = await enter(embedded_server(settings.data_dir, settings.redis_url.get_secret_value(), complaint))
    database = await enter(open_database(url, settings.bot_id, patient=True, lua=lua_of(features)))
    await migrations.migrate(database)
    await upkeep.assume_limit(database)
    opened.set_result(database)

    declarations: dict[type, list[object]] = {}
    jobs: dict[type[Job], JobHandler] = {ephemeral.EphemeralPost: _post_unseen}
    for feature in features:
        jobs |= feature.jobs
        tools = [*tools, *feature.extra_tools]
        for declaration in feature.declarations():
            declarations.setdefault(type(declaration), []).append(declaration)
    switches = [switch for feature in features for switch in feature.switches]
    return Runtime(
        settings,
        database,
        await enter(_telegram(settings)),
        models,
        toolbox,
        Prices(models, settings.image_model, settings.speech_model),
        declarations,
        jobs,
        feature_tools={tool.name: tool for tool in tools},
        hidden_switches=frozenset(switch.name for switch in switches if not switch.when(settings)),
    )


async def _post_unseen(runtime: Runtime, lease: Lease, job: ephemeral.EphemeralPost) -> None:
    await ephemeral.deliver(runtime.bot, lease, job)


def _workers(runtime: Runtime) -> list[Worker]:
    """One for each queue, with what it does for a job, and for a job that keeps failing."""
    database = runtime.database
    apologise = partial(apology.apologise, runtime)
    return [
        Worker(
            database,
            "updates",
            partial(router.handle, runtime),
            partial(router.apologise, runtime),
            partial(router.first_reads, messages.scene_of),
        ),
        Worker(database, "outbox", partial(outbox.deliver, runtime.bot)),
        Worker(database, "menus", partial(command_menus.register, runtime)),
        Worker(database, "turns", runtime.work, apologise, partial(work.first_reads, runtime)),
        Worker(database, "chores", runtime.work, apologise),
    ]


def update_kinds(hooks: Sequence[UpdateHooks]) -> list[str]:
    """Those that Telegram is asked to send."""
    return sorted({"message", "callback_query", *(kind for each in hooks for kind in each.on_update)})


@asynccontextmanager
async def _background(runtime: Runtime) -> AsyncIterator[Spawn]:
    tasks = set[asyncio.Task[None]]()

    async def logged(task: Work) -> None:
        try:
            await task(runtime)
        except Exception:
            log.exception("Work in the background failed")

    def spawn(background: Work) -> None:
        task = asyncio.create_task(logged(background))
        tasks.add(task)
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
    kinds = update_kinds(runtime.declared(UpdateHooks))
    if not settings.webhook_url:
        async with http_client(proxy=telegram_proxy(settings)) as client:
            yield partial(polling.poll, runtime.bot, client, kinds)
        return
    from bot.http_server import listening
    from bot.intake import webhook

    route = webhook.route(runtime.database, settings.webhook_url, settings.webhook_key)
    async with listening([route], settings.listen_host, settings.port, "PORT"):
        log.info("The webhook listens on %s:%d", settings.listen_host, settings.port)
        yield partial(webhook.keep_set, runtime.bot, settings.webhook_url, settings.webhook_key, kinds)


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


async def _learn_context(runtime: Runtime) -> None:
    """It may take a request to find out, and the first question should not wait for that."""
    settings, models = runtime.settings, runtime.models
    default, *others = filter(None, [*settings.model_names, settings.fallback_model, settings.vision_model])
    with suppress(ModelError):
        await asyncio.gather(models.get(default).context_tokens(), *map(models.warm, others))

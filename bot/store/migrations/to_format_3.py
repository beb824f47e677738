"""From format 1 or 2 to format 3. Data of format 2 may hold records of format 1, which it read as they were.

Each step tells from a record itself whether it is old, so a migration that was cut short just starts again.
"""

import json
import re
import time
from collections import defaultdict

from bot.store import upkeep
from bot.store.migrations import files, records
from bot.store.migrations.histories import History
from bot.store.migrations.rewriter import Record, Rewriter, dumped, skipping_damage
from bot.store.ops import Words
from bot.store.queue import DAY, Lease, drop, push

OF_A_CONVERSATION = re.compile(r"([a-z:]+):(-?[0-9]+:-?[0-9]+)")
LEASE = re.compile(r"(updates|turns|outbox|chores|menus):lease:.+")
STRAYS = re.compile(r"outbox:lane:(strays:.+)")
SERIES = re.compile(r"(series:-?[0-9]+:-?[0-9]+):(-?[0-9]+)")
SERIES_FIELDS = ("run", "parts", "at", "album", "open_ended", "joint")
SERIES_SECONDS = 3600
EDITABLE_SECONDS = 2 * DAY


async def rewrite(lease: Lease, old_format: int) -> None:
    rewriter = Rewriter(lease)
    kinds_of_keys: dict[str, set[str]] = defaultdict(set)  # by conversation
    async for key in upkeep.keys(lease.database):
        await rewriter.write(*await _writes_for(rewriter, key))
        if found := OF_A_CONVERSATION.fullmatch(key):
            kinds_of_keys[found[2]].add(found[1])
    await rewriter.flush()  # the old leases must be void before anything that they guard is read
    for conversation, kinds in kinds_of_keys.items():
        await _rewrite_conversation(rewriter, conversation, kinds)
    if old_format == 1:  # it kept no checksums, so nothing tells whether an edit changed an earlier question
        await rewriter.write(("SET", "upgraded", int(time.time()), "EX", EDITABLE_SECONDS))
    await rewriter.flush()


async def _writes_for(rewriter: Rewriter, key: str) -> list[Words]:
    """For a key that needs no look at its conversation."""
    if LEASE.fullmatch(key):
        return [("void_lease", key)]
    if strays := STRAYS.fullmatch(key):
        return [drop("outbox", strays[1])]
    if series := SERIES.fullmatch(key):  # format 1 had a key for each person
        stored = await rewriter.read("GET", key)
        with skipping_damage(key):
            record = dict(zip(SERIES_FIELDS, json.loads(stored or "[]"), strict=False))
            keeping = ("HSETNX", series[1], series[2], dumped(record))
            return [keeping, ("EXPIRE", series[1], SERIES_SECONDS), ("DEL", key)] if record else []
    return []


async def _rewrite_conversation(rewriter: Rewriter, conversation: str, kinds: set[str]) -> None:
    """`kinds` are the names of its keys, up to the conversation's own."""
    history = History(rewriter, conversation)
    if "history" in kinds:
        await history.give_ids()
    if "documents" in kinds:
        await files.move_documents(rewriter, history)
    if "answers" in kinds and history.last_given_id:
        await _name_answered_question(rewriter, history)
    if "turns:lane" in kinds:
        await _rewrite_lane(rewriter, conversation)
    if "held" in kinds:
        await _rewrite_stale(rewriter, conversation)

    key = f"conversation:{conversation}"
    fields, runs = await rewriter.read_hashes(key, f"runs:{conversation}")
    for stored in runs.values():
        with skipping_damage(f"runs:{conversation}"):
            run = json.loads(stored)
            if records.is_old(run["ask"]):
                await rewriter.write(*await _run_writes(rewriter, history, run))
    with skipping_damage(key):
        if fields.get("run"):
            run = records.as_format_2(json.loads(fields["run"]), await _timer_due(rewriter, conversation))
            await rewriter.write(*await _run_writes(rewriter, history, run), ("HDEL", key, "run"))
    with skipping_damage(key):
        refused = json.loads(fields.get("refused") or "{}")
        if refused and "ask" not in refused:
            await rewriter.write(("HSET", key, "refused", dumped(records.new_refused(refused))))
    if fields.get("summary") == "" and "from" in fields:  # this is how format 1 showed its last /new
        await rewriter.write(("HSETNX", key, "start", fields["from"]))
    if "chores:lane:approval" in kinds:
        await _move_timer(rewriter, conversation)
    if "images" in kinds:  # any that a run needs have been moved
        await rewriter.write(("discard", f"images:{conversation}"))


async def _run_writes(rewriter: Rewriter, history: History, run: Record) -> list[Words]:
    """Gives what replaces a run of format 2, and all else that needs the fields which it loses."""
    conversation = history.conversation
    question = run["question"] or history.last_given_id
    allowed = run.get("allowed", {})
    writes: list[Words] = []
    if question in history.openings and (allowed or not run["question"]):
        writes += await history.amend_turn(question, allowed)
    if run["ask"]["attachments"] and not run["question"]:
        await files.move_images(rewriter, conversation, question, run["ask"]["author"]["id"])
    # A reminder named the run that set it. Now it names that run's question.
    names = records.run_names(run)
    for reminder in await _reminders(rewriter, conversation):
        if reminder["run"] in names:
            renamed = dumped({**reminder, "run": question})
            writes.append(("HSET", f"reminders:{reminder['place']['chat']}", reminder["id"], renamed))
    return [
        *writes,
        ("HSET", f"runs:{conversation}", run["ask"]["run"], dumped(records.new_run(run, question))),
    ]


async def _reminders(rewriter: Rewriter, conversation: str) -> list[Record]:
    """Those of its whole chat."""
    key = f"reminders:{conversation.partition(':')[0]}"
    found = []
    for stored in await rewriter.read("HVALS", key):
        with skipping_damage(key):
            found.append(json.loads(stored))
    return found


async def _rewrite_lane(rewriter: Rewriter, conversation: str) -> None:
    """Each job keeps its place, so the lane's lease and its count of failures stay true."""
    key = f"turns:lane:{conversation}"
    origin = await _watcher_origin(rewriter, conversation)
    for index, stored in enumerate(await rewriter.read("LRANGE", key, 0, -1)):
        with skipping_damage(key):
            old = json.loads(stored)
            new = records.new_job(old, origin)
            if new != old:
                await rewriter.write(("LSET", key, index, dumped(new)))


async def _watcher_origin(rewriter: Rewriter, conversation: str) -> Record | None:
    """Who set the watcher whose own conversation this is, and in which topic."""
    topic = int(conversation.partition(":")[2])
    for reminder in await _reminders(rewriter, conversation):
        if reminder.get("watch") and topic == -1 - int(reminder["id"][:12], 16):
            return {"topic": reminder["place"]["topic"], "author": reminder["author"]["id"]}
    return None


async def _rewrite_stale(rewriter: Rewriter, conversation: str) -> None:
    key = f"held:{conversation}"
    (asks,) = await rewriter.read_hashes(key)
    for name, stored in asks.items():
        with skipping_damage(key):
            job = records.new_job(json.loads(stored), None)
            await rewriter.write(("hset_existing", key, name, dumped(job)))


async def _timer_due(rewriter: Rewriter, conversation: str) -> float:
    """When the wait of its run of format 1 ends. With no timer, that is in the past."""
    return float(await rewriter.read("ZSCORE", "chores:due", f"approval:{conversation}") or 0) / 1000


async def _move_timer(rewriter: Rewriter, conversation: str) -> None:
    """Format 1 had one timer for a conversation, and now each run has its own."""
    lane = f"approval:{conversation}"
    job = await rewriter.read("LINDEX", f"chores:lane:{lane}", 0)
    due = await _timer_due(rewriter, conversation)
    with skipping_damage(f"chores:lane:{lane}"):
        own_lane = f"{lane}:{json.loads(job)['run']}"
        await rewriter.write(drop("chores", lane), push("chores", own_lane, job, due=due, cap=1))


async def _name_answered_question(rewriter: Rewriter, history: History) -> None:
    """Each line ends with a question's id. It is empty where format 2 finished a run of format 1."""
    key = f"answers:{history.conversation}"
    for index, line in enumerate(await rewriter.read("LRANGE", key, 0, -1)):
        if line.endswith(" "):
            await rewriter.write(("LSET", key, index, line + history.last_given_id))

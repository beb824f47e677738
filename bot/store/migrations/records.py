"""The asks, runs and jobs of formats 1 and 2, in the shape of format 3. Pure."""

from agent.older_formats import with_trust
from bot.store.migrations.rewriter import Record

WITH_A_POSTS_FILE = "[With the file of the channel's post {}]"  # format 2 put this into the question
WAITING_REMARK = "↪️ "  # and began a line of the heading with this
HEARD_CHARS = 300


def is_old(ask: Record) -> bool:
    return "content" not in ask


def new_ask(old: Record) -> Record:
    kept = ("run", "place", "author", "asked_at", "message_id", "remarks", "first_asker")
    return {
        **_picked(old, kept),
        "content": _content(with_trust(old)),
        "intent": _intent(old),
        "destination": _destination(old),
    }


def _picked(record: Record, names: tuple[str, ...]) -> Record:
    return {name: record[name] for name in names if name in record}


def _content(old: Record) -> Record:
    attachments = [
        {**item, "of_a_post": WITH_A_POSTS_FILE.format(item.get("message_id")) in old["text"]}
        for item in old["attachments"]
    ]
    return {**_picked(old, ("text", "typed", "trust", "pieces")), "attachments": attachments}


def _intent(old: Record) -> Record:
    """An older ask told by its flags what it was for."""
    amended = old.get("edits", 0)
    if old.get("continues"):
        return {"kind": "continue", "run": old["continues"]}
    if old["retry"]:
        return {"kind": "retry"}
    if amended and amended == old["message_id"]:
        return {"kind": "edit"}
    if amended or old["series"]:
        return {
            "kind": "part",
            "series": old["series"],
            "more_until": old["more_until"],
            "completes": amended,
        }
    if old.get("answers"):
        return {"kind": "answer", "question": old["steers"], "pause": old["answers"]}
    if old.get("steers"):
        return {"kind": "remark", "question": old["steers"]}
    if old["scheduled"]:
        return {"kind": "scheduled"}
    return {"kind": "new", "more_until": old["more_until"]}


def _destination(old: Record) -> Record:
    """The `target` was a guest's message, or else a watcher's topic."""
    surface = old.get("surface", "chat")
    if surface == "guest":
        return {"surface": surface, "inline_message": old["target"]}
    return {"surface": surface, "topic": int(old.get("target") or 0)}


def new_refused(old: Record) -> Record:
    return {"ask": new_ask(old), "notice": old.get("refusal")}


def new_job(job: Record, watcher_origin: Record | None) -> Record:
    """A job of a conversation's lane. One that needs no change comes back equal."""
    match job["kind"]:
        case "ask" if is_old(job):
            return {**new_ask(job), "kind": "ask"}
        case "visit" | "retell" if job.get("ask") and is_old(job["ask"]):
            return {**job, "ask": new_ask(job["ask"])}
        case "check" | "sweep" if watcher_origin:
            return {**job, "origin": watcher_origin}
    return job


def new_run(old: Record, question: str) -> Record:
    """From a run of format 2."""
    heading = [line for line in old["heading"].splitlines() if not line.startswith(WAITING_REMARK)]
    return {
        **_picked(old, ("started_at", "phase", "card", "pauses", "pages", "files")),
        "ask": new_ask(old["ask"]),
        "question": question,
        "reservation": old["hold"],
        "heading": "\n".join(heading),
    }


def run_names(old: Record) -> set[str]:
    """The names of all the runs that its question has had."""
    ask = old["ask"]
    return {ask["run"], ask.get("origin", ""), *ask["earlier"]} - {""}


def as_format_2(run: Record, waits_until: float) -> Record:
    """Format 1 kept a conversation's one run as flags, from which its phase follows."""
    heard = run["ask"]["heard"]
    heading = f"🎙 {heard[:HEARD_CHARS]}" if heard else ""
    return {**run, "phase": _phase(run, waits_until), "question": "", "heading": heading}


def _phase(run: Record, waits_until: float) -> Record:
    at_work = run["seconds"] is None
    outcome = {"kind": "done", "may_continue": run.get("may_continue", False)}
    wait = {
        "kind": "waiting",
        "tool": run["waiting_for"],
        "held": run.get("held", False),
        "seconds": run["seconds"] or 0,
        "until": waits_until,
    }
    if at_work and run["ending"]:  # the job that ended its wait is still in the lane, and comes again
        return wait
    if at_work:
        return {"kind": "reading" if run["ask"]["unread"] else "working"}
    if run["waiting_for"]:
        outcome = wait
    if run["done"]:
        return outcome
    return {
        "kind": "delivering",
        "then": outcome,
        "seconds": run["seconds"],
        "notify": run["apart"],
        "model": run["asked_model"],
        "sent": run["delivered"],
    }

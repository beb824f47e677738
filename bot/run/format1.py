"""Format 1 kept a conversation's one run as flags, from which its phase follows."""

import json
import time

from bot.store.queue import DAY


def upgraded(stored: str) -> str:
    run = json.loads(stored)
    ask, seconds = run["ask"], run["seconds"]
    then = {"kind": "done", "may_continue": run.get("may_continue", False)}
    if run["waiting_for"] or (run["ending"] and seconds is None):  # the job that ends the wait comes again
        then = {"kind": "waiting", "tool": run["waiting_for"], "held": run.get("held", False)}
        then |= {"seconds": seconds or 0, "until": time.time() + DAY}  # its own timer is set already
    if run["done"] or (run["ending"] and seconds is None):
        phase = then
    elif seconds is None:
        phase = {"kind": "reading" if ask["unread"] else "working"}
    else:
        phase = {"kind": "delivering", "then": then, "seconds": seconds, "sent": run["delivered"]}
        phase |= {"notify": run["apart"], "model": run["asked_model"]}
    return json.dumps(
        run | {"phase": phase, "question": "", "heading": ask["heard"] and f"🎙 {ask['heard'][:300]}"}
    )

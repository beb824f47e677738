"""Judges a chaos run by what the chats show, what the tools did, and what is stored."""

import json
import math
import sys
from collections import Counter, defaultdict
from itertools import pairwise

MUST_BE_ZERO = (
    "lost",
    "out of order",
    "repeated side effects",
    "other repeated messages",
    "damaged histories",
    "keys left behind",
    "processes that ended unasked",
)
KEPT = (
    *("conversation:", "runs:", "history:", "poll:", "format", "replicated", "seen", "signals"),
    *("space", "shares:history:"),
    *("pace:", "usage:", "shown:", "once:", "series:"),  # these expire
)


def is_ending(question, text):
    return text.startswith((f"Done: {question.text}.", "⚠️"))


def endings(question):
    return [
        message for message in question.replies if not message.deleted and is_ending(question, message.text)
    ]


def check(world, questions, effects, interruptions, lost_replies, stored):
    counts = Counter(dict.fromkeys(MUST_BE_ZERO, 0), questions=len(questions))
    counts.update(dict.fromkeys(["repeated after a crash or freeze", "repeated after a lost reply"], 0))
    sends = {
        (call.params["chat_id"], call.result["message_id"]): call
        for call in world.telegram.calls_to("sendMessage")
        if call.result
    }

    records = map(str.split, (world.folder / "records").read_text().splitlines())
    recorded = {(int(chat), int(message)): float(at) for chat, message, at in records}

    def excuse(message):
        """A crash or a freeze counts only if it fell between this very send and its record."""
        call = sends[key := (message.chat.id, message.id)]
        process, sent_at = map(float, call.params["origin"].split())
        if any(call is lost for lost in lost_replies):
            return "repeated after a lost reply"
        for pid, began, ended in interruptions:
            if pid == process and sent_at < ended + 0.05 and began < recorded.get(key, math.inf):
                return "repeated after a crash or freeze"
        return None

    def note(fault, what):
        counts[fault] += 1
        if fault in MUST_BE_ZERO and counts[fault] <= 3:
            print(f"{fault}: {what}", file=sys.stderr)

    by_chat, times = defaultdict(list), defaultdict(list)
    for question in questions:
        by_chat[question.chat.id].append(question.text)
        if not (found := endings(question)):
            note("lost", [question.chat, question, *question.replies])
            continue
        counts["ended with an error"] += found[0].text.startswith("⚠️")
        shown = (v.time for m in found for v in m.versions if is_ending(question, v.text) and not v.buttons)
        times[question.chat.id].append((min(shown), question))
        # A card that still has its Stop button was left behind. Each extra one needs its own excuse.
        copies = found + [m for m in question.replies if m.buttons and not m.deleted and m not in found]
        excuses = [*filter(None, map(excuse, copies)), *["other repeated messages"] * len(copies)]
        for fault in excuses[: len(copies) - 1]:
            note(fault, [question.chat, question, *copies])
    for endings_of_chat in times.values():
        for (earlier, _), (later, question) in pairwise(endings_of_chat):
            if later < earlier:
                note("out of order", [question.chat, question])
    for effect, times_done in Counter(effects).items():
        counts["side effects"] += effect.startswith("pay")
        if effect.startswith("pay") and times_done > 1:
            note("repeated side effects", effect)
    for chat, asked in by_chat.items():
        if outline(stored.get(f"history:{chat}:0", [])) != [part for text in asked for part in (text, "end")]:
            note("damaged histories", chat)
        size = len("".join(stored.get(f"history:{chat}:0", [])).encode())
        if size != int(stored.get("space", {}).get(f"chat:{chat}:all", 0)):
            note("damaged histories", f"{chat}: its bytes are miscounted")
    for key in stored:
        if not key.startswith(KEPT):
            note("keys left behind", key)
    return dict(counts)


def outline(history):
    """Each question's text, and "end" for each answer or halt."""
    return [
        entry["text"] if entry["kind"] == "question" else "end"
        for entry in map(json.loads, history)
        if entry["kind"] in ("question", "halt") or (entry["kind"] == "reply" and not entry["calls"])
    ]

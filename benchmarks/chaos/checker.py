"""Judges a chaos run by what the chats show, what the tools did, and what is stored."""

import math
import re
import sys
from collections import Counter, defaultdict
from itertools import pairwise

from agent.transcript import loads, turns, unreplaced
from benchmarks.chaos.people import endings, ends, words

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
    *("space", "shares:history:", "answers:", "index:"),
    *("pace:", "usage:", "shown:", "once:", "series:", "said:"),  # these expire
)
STEPS_ALONE = re.compile(r"\d+ steps? · ")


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
        by_chat[question.chat.id].append(words(question))
        if not (found := endings(question)):
            note("lost", [question.chat, question, *question.replies])
            continue
        counts["ended with an error"] += "⚠️" in found[0].text
        shown = (v.time for m in found for v in m.versions if ends(question, v.text) and not v.buttons)
        times[question.chat.id].append((min(shown), question))
        # All else is a card that was left behind, or a second answer. Each needs its own excuse.
        copies = [m for m in question.replies if not m.deleted]
        if copies[1:] and STEPS_ALONE.match(copies[0].text) and not copies[0].buttons:
            del copies[0]  # a late answer is a new message, and its card keeps the steps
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
        if (told := outline(stored.get(f"history:{chat}:0", []))) != asked:
            note("damaged histories", [chat, asked, told])
        size = len("".join(stored.get(f"history:{chat}:0", [])).encode())
        size += sum(map(int, stored.get(f"shares:history:{chat}:0:index", {}).values()))
        if size != int(stored.get("space", {}).get(f"chat:{chat}:all", 0)):
            note("damaged histories", f"{chat}: its bytes are miscounted")
    for key in stored:
        if not key.startswith(KEPT):
            note("keys left behind", key)
    return dict(counts)


def outline(history):
    """The questions of the turns that ended once and were not replaced."""
    said = []
    for turn in unreplaced(turns(loads(f"[{','.join(history)}]"))):
        answers = [step for step in turn.steps if not (step.reply.calls or step.reply.problem)]
        if len(answers) + bool(turn.halt) == 1:
            said.append(turn.question.text)
    return said

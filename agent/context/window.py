"""What of a transcript fits the context, as messages that any server accepts whatever was saved."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import cast

from agent.context.excerpts import excerpt
from agent.context.images import NO_IMAGE, bounded, images_in, newest
from agent.model import Aside, Message, Model, Request
from agent.results import UNKNOWN_OUTCOME
from agent.text.lengths import clip as clip
from agent.text.lengths import fewest_tokens
from agent.text.lengths import tokens as tokens
from agent.transcript import (
    Call,
    Entry,
    Image,
    Question,
    Remark,
    Reply,
    Result,
    Step,
    Summary,
    Turn,
    last_turn,
    turns,
    unreplaced,
)

EXAMPLE_BYTES = 4_800  # the most that the tools' worked examples add to a request
IMAGE_TOKENS = 800
MAX_REPLY_ROOM = 16_000
MAX_RESULT_TOKENS = 3_000  # in an earlier turn
MIN_RESULT_TOKENS = 40
NOTE_TOKENS = 30  # what a message and the note on its clipping add
SUMMARY_OPENS, SUMMARY_CLOSES = "[Summary of the conversation so far]\n", "\n[End of summary]\n\n"
FILE_ENDS = "[End of file]"
TIME_LINE = "\n[Local time: {}]"
NOT_RUN = "This call was not run."
WAITING = "This call is waiting for a person's decision."
UNANSWERED = "(This was not answered.)"
UNDECIDED = "(This is waiting for a person's decision.)"
UNSEEN_ANSWER = "\n[The user has not seen your answer. Write a whole new one that takes this into account.]"
ANSWER_NOW = "No more tool calls are allowed. Answer now with what you have, and say what is missing."


def size(messages: Iterable[Message]) -> int:
    total = 0
    for message in messages:
        total += tokens(message.text) + 8
        if isinstance(message, Reply):
            total += sum(tokens(f"{call.tool}{call.arguments}") + 8 for call in message.calls)
            total += tokens(message.reasoning) if message.opaque else 0
        else:
            total += IMAGE_TOKENS * len(message.images)
    return total


async def tokens_for_messages(model: Model, blank: Request, limit: int) -> int:
    """The tokens left for messages beside the system prompt, the tools and the reply."""
    context = await model.context_tokens()
    tools = f"[{', '.join(tool.as_text[0] for tool in blank.tools)}]"
    examples = "".join(tool.as_text[1] for tool in blank.tools)[:EXAMPLE_BYTES]
    fixed = tokens(blank.system + tools + examples) * 3 // 4  # English, so it is cheap
    return min(limit, context - min(context // 8, MAX_REPLY_ROOM) - fixed)


def unsummarised(transcript: Sequence[Entry]) -> tuple[str, int]:
    """The latest summary, and the index of the first entry that it does not cover."""
    for index in reversed(range(len(transcript))):
        if isinstance(entry := transcript[index], Summary):
            return entry.text, index + 1
    return "", 0


def current_turns(found: Sequence[Turn]) -> list[Turn]:
    """The turns that were neither replaced nor refused by a server, which would refuse them for ever."""
    return [t for t in unreplaced(found) if not (t.halt and t.halt.reason in ("rejected", "overflow"))]


def still_waits(turn: Turn, found: Sequence[Turn]) -> bool:
    """Whether it is paused, and its asker has asked nothing since. Other people's questions leave it open."""
    if not turn.paused:
        return False
    later = takewhile(lambda other: other is not turn, reversed(found))
    return not any(t.question.same_asker(turn.question) and not t.question.dictated for t in later)


def fit(transcript: Sequence[Entry], room: int, history: int = sys.maxsize) -> list[Message] | None:
    """The last turn, then the summary and the newest whole turns that fit. None if the last turn does not.

    All but the last turn take no more than `history` tokens.
    """
    summary, start = unsummarised(transcript)
    found = turns(transcript[start:])
    result_tokens = min(MAX_RESULT_TOKENS, min(room, history) * 2 // 3)
    if not (messages := present(last_turn(transcript), room)):
        return None
    room = min(room - size(messages), history)
    if (preface := summary_preface(summary)) and tokens(preface) < room:
        room -= tokens(preface) + 1  # for rounding, once it is joined to a question
    else:
        preface = ""
    kept, shown = [messages], images_in(messages)
    most = len(shown) + max(1, room // 2 // IMAGE_TOKENS)  # earlier photos leave half to the words
    earlier = [turn for turn in current_turns(found) if turn is not found[-1]]
    for turn in reversed(earlier):
        waiting = still_waits(turn, found)
        # A turn with long results is worth more with them clipped hard than left out.
        if (cost := size(messages := past(turn, result_tokens, waiting))) > room:
            cost = size(messages := past(turn, MIN_RESULT_TOKENS, waiting))
        if photos := newest(
            turn.question.images, shown, min(most - len(shown), (room - cost) // IMAGE_TOKENS)
        ):
            messages[0] = _asked(in_brief(turn.question), photos)
            cost, shown = size(messages), [*shown, *photos]
        if cost > room and len(kept) == 1:  # a follow-up makes no sense without the turn before
            question, answer = all_asked(messages, room), messages[-1].text
            shortened = Reply(clip(answer, room - min(tokens(question), room // 2) - 2 * NOTE_TOKENS))
            messages = [Question(all_asked(messages, room - size([shortened]) - NOTE_TOKENS)), shortened]
            cost = size(messages)
        if (room := room - cost) < 0:
            break
        kept.append(messages)
    kept = kept[: 1 + _in_strides(len(kept) - 1, len(earlier))]
    return prefaced([message for messages in reversed(kept) for message in messages], preface)


def summary_preface(summary: str) -> str:
    return summary and SUMMARY_OPENS + summary + SUMMARY_CLOSES


def prefaced(messages: Sequence[Message], preface: str) -> list[Message]:
    first, *rest = messages
    return [replace(first, text=preface + first.text), *rest]


def _in_strides(fitting: int, total: int) -> int:
    """How many of the newest turns to keep. The oldest go several at a time, but under a quarter at once.

    A window that moved with each turn would never meet a server's cache.
    """
    stride = 1 << max((fitting // 4).bit_length() - 1, 0)
    return fitting - (fitting - total) % stride


def shrink(
    transcript: Sequence[Entry], refused: Sequence[Message], last_try: bool, history: int = sys.maxsize
) -> list[Message] | None:
    """Half of what a server found too long, or else the last turn alone, if that is any shorter."""
    turn, half = last_turn(transcript), size(refused) // 2
    return (present(turn, half) if last_try else fit(transcript, half, history)) or present(
        turn, size(refused) - 1
    )


def refit(messages: Sequence[Message], room: int) -> Sequence[Message] | None:
    """The messages of a request, with fewer earlier turns if need be. None if the last turn does not fit."""
    if size(messages) <= room:
        return messages
    first, *rest = messages
    summary, closes, text = first.text.partition(SUMMARY_CLOSES)
    if closes and summary.startswith(SUMMARY_OPENS):
        messages = [replace(first, text=text), *rest]
    else:
        summary = ""
    start = present_start(messages)
    before = [_as_entry(message) for message in messages[: start + 1]]
    limit, asked = room, cast(Question, before[-1])
    shortest = _asked(in_brief(asked), asked.images)
    # Not as entries: a repair message among them would pass for a new turn.
    steps = whole = bounded(messages[start + 1 :], asked.images, _images_within(room, shortest))
    # Results were given room by a larger model.
    while size([*steps, shortest]) > room and limit > MIN_RESULT_TOKENS:
        limit = limit * 2 // 3
        steps = [excerpt(m, limit) if isinstance(m, Result) else m for m in whole]
    kept = fit([Summary(summary.removeprefix(SUMMARY_OPENS)), *before], room - size(steps))
    return [*kept, *steps] if kept else None


def _as_entry(message: Message) -> Entry:
    if isinstance(message, Aside):
        return Remark(message.own_words)
    return replace(message, text=unstamped(message)) if isinstance(message, Question) else message


def present_start(messages: Sequence[Message]) -> int:
    """Where the turn under way begins. A repair message or a remark looks like a question, but is not one."""
    repairs = {i + 1 for i, m in enumerate(messages) if isinstance(m, Reply) and m.problem}
    return max(i for i, m in enumerate(messages) if type(m) is Question and i not in repairs)


def unstamped(question: Question) -> str:
    """The text of a request's question, without the line that tells its time."""
    before, line, after = question.text.rpartition(TIME_LINE.format(question.time))
    return before + after if line and question.time else question.text


def all_asked(messages: Sequence[Message], limit: int) -> str:
    """A turn's question and the remarks on it, as one text. A long question leaves room for them."""
    question, remarks = (
        messages[0].text,
        "".join(f"\n{m.own_words}" for m in messages if isinstance(m, Aside)),
    )
    remarks = clip(remarks, max(limit // 2, limit - tokens(question) - NOTE_TOKENS))
    return clip(question, limit - tokens(remarks)) + remarks


def past(turn: Turn, result_tokens: int, waiting: bool = False) -> list[Message]:
    """An earlier turn, without its images and long documents. It always ends with a reply."""
    unanswered = Reply(UNDECIDED if waiting else UNANSWERED)
    answer = turn.answer if turn.answer and turn.answer.text.strip() else unanswered
    steps = _steps(turn, _told(turn), result_tokens, waiting)
    return [
        _asked(in_brief(turn.question)),
        *_asides(turn, turn.early_remarks),
        *bounded(steps, (), 0),
        answer,
    ]


def present(turn: Turn, room: int) -> list[Message] | None:
    """The turn under way: whole if it fits, and else with its documents in outline, if that must be."""
    images = tuple(image for image in turn.question.images if image.data)
    messages = _squeezed(turn, _asked(turn.question, images), room)
    if turn.question.brief:
        # The model can read the documents again, so they must not crowd out what it has just asked for.
        needed = size([_asked(turn.question, images), *_steps(turn, turn.tool_steps[-1:], MAX_RESULT_TOKENS)])
        if not messages or needed > room:
            return _squeezed(turn, _asked(in_brief(turn.question), images), room)
    return messages


def _squeezed(turn: Turn, question: Question, room: int) -> list[Message] | None:
    """Until it fits, older results are clipped, then the newest, and then the oldest steps are left out."""
    older, last = _told(turn)[:-1], _told(turn)[-1:]
    remarks, images = list(turn.early_remarks), _images_within(room, question)
    old_limit = limit = room - min(room // 3, MAX_RESULT_TOKENS)  # the rest is for the turn before
    while True:
        if limit <= MIN_RESULT_TOKENS or _at_a_glance(older, old_limit) + _at_a_glance(last, limit) <= room:
            steps = bounded(
                [*_steps(turn, older, old_limit), *_steps(turn, last, limit)], question.images, images
            )
            messages = _prompted(turn, [question, *_asides(turn, remarks), *steps], limit)
            if size(messages) <= room:
                return messages
        if older and old_limit > max(MIN_RESULT_TOKENS, limit // 8):
            old_limit = old_limit * 2 // 3
        elif limit > MIN_RESULT_TOKENS:
            limit = limit * 2 // 3
        elif older:
            remarks += older.pop(0).remarks
        elif images and images_in(steps):
            images = len(images_in(steps)) - 1
        else:
            return None


def _at_a_glance(steps: Sequence[Step], limit: int) -> int:
    """The least that their clipped results take, without reading them: they may be megabytes."""
    return sum(min(fewest_tokens(result.text), limit) for step in steps for result in step.results.values())


def _images_within(room: int, question: Question) -> int:
    """How many of its tools' images a turn may show, and still have room for their words."""
    return (room - size([question])) * 2 // 3 // IMAGE_TOKENS


def _prompted(turn: Turn, messages: list[Message], limit: int) -> list[Message]:
    """With what the model must do next, if it may not simply go on."""
    if turn.wrap_up:
        messages[-1] = replace(messages[-1], text=f"{messages[-1].text}\n\n[{ANSWER_NOW}]")
    elif turn.latest_steps and (reply := turn.steps[-1].reply).problem:
        raw = clip(reply.text.strip(), min(limit, MAX_RESULT_TOKENS)) or "(nothing)"
        messages += [Reply(raw, problem=reply.problem), Question(reply.problem)]
    return messages


def _asked(question: Question, images: tuple[Image, ...] = ()) -> Question:
    """With all that the model is told of it in its text. Only `images` are still shown."""
    text = (question.text.strip() or "(no text)") + NO_IMAGE * (len(question.images) - len(images))
    author = f"{question.author}: " if question.author else ""
    time = TIME_LINE.format(question.time) if question.time else ""
    brief = question.brief and author + question.brief
    return Question(author + text + time, images=images, time=question.time, brief=brief)


def in_brief(question: Question) -> Question:
    return replace(question, text=question.brief, brief="") if question.brief else question


def _told(turn: Turn) -> list[Step]:
    return [step for step in turn.steps if step.reply.calls or step.remarks]


def _steps(turn: Turn, steps: Sequence[Step], result_tokens: int, waiting: bool = False) -> list[Message]:
    messages: list[Message] = []
    for step in steps:
        reply = step.reply
        answered = reply.text.strip() and not reply.problem and (not reply.calls or reply.purpose == "answer")
        if reply.calls or answered:
            messages.append(reply if reply.calls else Reply(clip(reply.text, result_tokens)))
        for call in reply.calls:
            if not (result := step.results.get(call.id)):
                result = _unsettled(call, step, waiting)
            messages.append(excerpt(replace(result, files=()) if result.files else result, result_tokens))
        messages += _asides(turn, step.remarks, UNSEEN_ANSWER if answered else "")
    return messages


def _unsettled(call: Call, step: Step, waiting: bool) -> Result:
    """What stands for the result of a call that has none. One that is waiting has not failed."""
    if call.id in step.started and call.id not in step.questions:
        return Result(call.id, UNKNOWN_OUTCOME, "unknown")
    return Result(call.id, WAITING) if waiting else Result(call.id, NOT_RUN, "not_run")


def _asides(turn: Turn, remarks: Sequence[Remark], note: str = "") -> list[Message]:
    """One message, however many they are."""
    author = f"{turn.question.author}: " if turn.question.author else ""
    said = "\n".join(author + (remark.text.strip() or "(no text)") for remark in remarks)
    return [Aside(said + note, typed=said)] if remarks else []


def notes(turn: Turn) -> set[str]:
    """The lines that a request for this turn may hold for the model alone."""
    fixed = [TIME_LINE.format(turn.question.time), UNANSWERED, UNDECIDED, UNSEEN_ANSWER, f"[{ANSWER_NOW}]"]
    on_results = [result.note for step in turn.steps for result in step.results.values()]
    return {line for note in [*fixed, *on_results] for line in note.splitlines() if line}

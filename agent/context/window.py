"""What of a transcript fits a model's context, as messages that any server accepts whatever was saved.

`fit` is the way in. All sizes here are estimates in tokens, and `room` is always the tokens that are free.
"""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import cast

from agent.context import openings
from agent.context.excerpts import excerpt, is_clipped, with_reader_for
from agent.context.images import images_in, newest, with_newest_images
from agent.context.openings import NO_TEXT, TIME_LINE, Opening, opening
from agent.model import Aside, Message, Model, ModelError, Request
from agent.results import UNKNOWN_OUTCOME
from agent.text.lengths import clip as clip
from agent.text.lengths import fewest_tokens
from agent.text.lengths import tokens as tokens
from agent.transcript import (
    Call,
    Entry,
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
FRAME_TOKENS = 8  # what a server puts around each message and each call
MAX_REPLY_ROOM = 16_000
MAX_RESULT_TOKENS = 3_000  # in an earlier turn
MIN_RESULT_TOKENS = 40
NOTE_TOKENS = 30  # what a message and the note on its clipping add

SKILL_TOOL = "use_skill"  # it returns instructions, which go on applying after their step and their turn

NOT_RUN = "This call was not run."
WAITING = "This call is waiting for a person's decision."
UNANSWERED = "(This was not answered.)"
UNDECIDED = "(This is waiting for a person's decision.)"
UNSEEN_ANSWER = "\n[The user has not seen your answer. Write a whole new one that takes this into account.]"
ANSWER_NOW = "No more tool calls are allowed. Answer now with what you have, and say what is missing."


# Measuring


def size(messages: Iterable[Message]) -> int:
    total = 0
    for message in messages:
        total += tokens(message.text) + FRAME_TOKENS
        if isinstance(message, Reply):
            total += sum(tokens(f"{call.tool}{call.arguments}") + FRAME_TOKENS for call in message.calls)
            if message.opaque:  # only then is the reasoning sent back
                total += tokens(message.reasoning)
        else:
            total += IMAGE_TOKENS * len(message.images)
    return total


async def tokens_for_messages(model: Model, request: Request, limit: int) -> int:
    """The tokens that are left beside the request's system prompt, its tools and the reply."""
    context = await model.context_tokens()
    tools = f"[{', '.join(tool.as_text[0] for tool in request.tools)}]"
    examples = "".join(tool.as_text[1] for tool in request.tools)[:EXAMPLE_BYTES]
    fixed = tokens(request.system + tools + examples) * 3 // 4  # English, so it is cheap
    for_reply = min(context // 8, MAX_REPLY_ROOM)
    return min(limit, context - for_reply - fixed)


# Choosing the turns of a request


def unsummarised(transcript: Sequence[Entry]) -> tuple[str, int]:
    """The latest summary, and the index of the first entry that it does not cover."""
    for index in reversed(range(len(transcript))):
        entry = transcript[index]
        if isinstance(entry, Summary):
            return entry.text, index + 1
    return "", 0


def current_turns(found: Sequence[Turn]) -> list[Turn]:
    """The turns that were neither replaced nor refused by a server, which would refuse them for ever."""
    refusals = ("rejected", "overflow")
    return [turn for turn in unreplaced(found) if not (turn.halt and turn.halt.reason in refusals)]


def earlier_turns(found: Sequence[Turn]) -> list[Turn]:
    """The current turns before the last one."""
    return [turn for turn in current_turns(found) if turn is not found[-1]]


def still_waits(turn: Turn, found: Sequence[Turn]) -> bool:
    """Whether it is paused, and its asker has asked nothing since. Other people's questions leave it open."""
    if not turn.paused:
        return False
    later = takewhile(lambda other: other is not turn, reversed(found))
    return not any(
        other.question.same_asker(turn.question) and not other.question.dictated for other in later
    )


def fit(transcript: Sequence[Entry], room: int, history: int = sys.maxsize) -> list[Message] | None:
    """The last turn, then the summary and the newest whole turns that fit. None if the last turn does not.

    All but the last turn take no more than `history` tokens.
    """
    last = present(last_turn(transcript), room)
    if not last:
        return None
    result_tokens = min(MAX_RESULT_TOKENS, min(room, history) * 2 // 3)
    room = min(room - size(last), history)

    summary, start = unsummarised(transcript)
    summary_tokens = tokens(openings.summary_preface(summary))
    if summary and summary_tokens < room:
        room -= summary_tokens + 1  # for rounding, once it is joined to a question
    else:
        summary = ""

    earlier = _fitting_turns(turns(transcript[start:]), last, room, result_tokens)
    return prefaced([*earlier, *last], summary)


def _fitting_turns(
    found: Sequence[Turn], last: Sequence[Message], room: int, result_tokens: int
) -> list[Message]:
    """The messages of the newest earlier turns that fit. `last` is the turn under way."""
    earlier = earlier_turns(found)
    shown = images_in(last)
    max_images = len(shown) + max(1, room // 2 // IMAGE_TOKENS)  # earlier photos leave half to the words
    kept: list[list[Message]] = []
    for turn in reversed(earlier):
        waiting = still_waits(turn, found)
        # A turn with long results is worth more with them clipped hard than left out. Its skills go last.
        limits = [
            (result_tokens, room),
            (MIN_RESULT_TOKENS, room),
            (result_tokens, 0),
            (MIN_RESULT_TOKENS, 0),
        ]
        for limit, skill_tokens in limits:
            messages = past(turn, limit, waiting, skill_tokens)
            cost = size(messages)
            if cost <= room:
                break
        affordable = min(max_images - len(shown), (room - cost) // IMAGE_TOKENS)
        photos = newest(turn.question.images, shown, affordable)
        if photos:
            messages[0] = opening(turn.question, photos, in_outline=True)
            cost = size(messages)
            shown += photos
        if cost > room and not kept:  # a follow-up makes no sense without the turn before
            messages = _question_and_answer(messages, room)
            cost = size(messages)
        if cost > room:
            break
        room -= cost
        kept.append(messages)
    kept = kept[: _in_strides(len(kept), len(earlier))]
    return [message for messages in reversed(kept) for message in messages]


def in_brief(question: Question) -> Question:
    """A transcript's question with its long documents in outline."""
    return replace(question, text=question.brief, brief="") if question.brief else question


def _question_and_answer(messages: Sequence[Message], room: int) -> list[Message]:
    """An earlier turn without its steps, and clipped to the room."""
    question_tokens = min(tokens(all_asked(messages, room)), room // 2)
    answer = Reply(clip(messages[-1].text, room - question_tokens - 2 * NOTE_TOKENS))
    asked = all_asked(messages, room - size([answer]) - NOTE_TOKENS)
    return [openings.shortened(cast(Question, messages[0]), asked), answer]


def _in_strides(fitting: int, total: int) -> int:
    """How many of the newest turns to keep. The oldest go several at a time, but under a quarter at once.

    A window that moved with each turn would never meet a server's cache.
    """
    stride = 1 << max((fitting // 4).bit_length() - 1, 0)
    return fitting - (fitting - total) % stride


def prefaced(messages: Sequence[Message], summary: str) -> list[Message]:
    """The messages, with the summary written into the first."""
    if not summary:
        return list(messages)
    return [openings.with_summary(cast(Question, messages[0]), summary), *messages[1:]]


# Making a request smaller


def shrink(
    transcript: Sequence[Entry], refused: Sequence[Message], last_try: bool, history: int = sys.maxsize
) -> list[Message] | None:
    """Half of what a server found too long, or else the last turn alone, if that is any shorter."""
    turn = last_turn(transcript)
    half = size(refused) // 2
    halved = present(turn, half) if last_try else fit(transcript, half, history)
    return halved or present(turn, size(refused) - 1)


async def fitted_to(model: Model, request: Request) -> Request:
    """The request, cut down to the model's context. If that clips a result, it offers `read_result` too."""
    messages = refit(request.messages, await tokens_for_messages(model, request, sys.maxsize))
    if not messages:
        raise ModelError("overflow", model.name)
    if any(map(is_clipped, messages)):
        readable = replace(request, tools=with_reader_for(messages, request.tools))
        beside_reader = refit(request.messages, await tokens_for_messages(model, readable, sys.maxsize))
        if beside_reader:
            return replace(readable, messages=beside_reader)
    return replace(request, messages=messages)


def refit(messages: Sequence[Message], room: int) -> Sequence[Message] | None:
    """The messages of a request, with fewer earlier turns if need be. None if the last turn does not fit."""
    if size(messages) <= room:
        return messages
    summary = Summary(openings.parts_of(cast(Question, messages[0])).summary)
    start = present_start(messages)
    entries = [_as_entry(message) for message in messages[: start + 1]]
    asked = cast(Question, entries[-1])
    shortest = opening(asked, asked.images, in_outline=True)

    # The last turn's steps stay messages, since as an entry a repair message would pass for a new turn.
    whole = with_newest_images(messages[start + 1 :], asked.images, _images_within(room, shortest))
    steps = whole
    limit = room
    while size([*steps, shortest]) > room and limit > MIN_RESULT_TOKENS:
        limit = limit * 2 // 3
        steps = [excerpt(message, limit) if isinstance(message, Result) else message for message in whole]
    kept = fit([summary, *entries], room - size(steps))
    return [*kept, *steps] if kept else None


def _as_entry(message: Message) -> Entry:
    if isinstance(message, Aside):
        return Remark(message.own_words)
    if isinstance(message, Question):
        return openings.with_summary(message, "")
    return message


def present_start(messages: Sequence[Message]) -> int:
    """Where the turn under way begins. A repair message or a remark looks like a question, but is not one."""
    for index in reversed(range(len(messages))):
        before = messages[index - 1] if index else None
        is_repair = isinstance(before, Reply) and before.problem
        if opens_a_turn(messages[index]) and not is_repair:
            return index
    raise ValueError("The request holds no question.")


def opens_a_turn(message: Message) -> bool:
    return isinstance(message, Question) and not isinstance(message, Aside)


def all_asked(messages: Sequence[Message], limit: int) -> str:
    """A turn's question and the remarks on it, as one text. A long question leaves room for them."""
    question = messages[0].text
    remarks = "".join(f"\n{message.own_words}" for message in messages if isinstance(message, Aside))
    remarks = clip(remarks, max(limit // 2, limit - tokens(question) - NOTE_TOKENS))
    return clip(question, limit - tokens(remarks)) + remarks


# One turn as messages


def past(turn: Turn, result_tokens: int, waiting: bool = False, skill_tokens: int = 0) -> list[Message]:
    """An earlier turn, without its images and long documents. It always ends with a reply."""
    answer = turn.answer
    if not answer or not answer.text.strip():
        answer = Reply(UNDECIDED if waiting else UNANSWERED)
    steps = _step_messages(turn, _steps_to_tell(turn), result_tokens, waiting, skill_tokens)
    return [
        opening(turn.question, in_outline=True),
        *_asides(turn, turn.early_remarks),
        *with_newest_images(steps, (), 0),
        answer,
    ]


def present(turn: Turn, room: int) -> list[Message] | None:
    """The turn under way: whole if it fits, and else with its documents in outline, if that must be."""
    images = tuple(image for image in turn.question.images if image.data)
    question = opening(turn.question, images)
    messages = _squeezed(turn, question, room)
    if not openings.has_outline(turn.question):
        return messages
    # The model can read the documents again, so they must not crowd out what it has just asked for.
    needed = size([question, *_step_messages(turn, turn.tool_steps[-1:], MAX_RESULT_TOKENS)])
    if messages and needed <= room:
        return messages
    return _squeezed(turn, opening(turn.question, images, in_outline=True), room)


def _squeezed(turn: Turn, question: Opening, room: int) -> list[Message] | None:
    """Until it fits, older results are clipped, then the newest, and then the oldest steps are left out."""
    told = _steps_to_tell(turn)
    older = told[:-1]
    last = told[-1:]
    remarks = list(turn.early_remarks)
    max_images = _images_within(room, question)
    limit = room - min(room // 3, MAX_RESULT_TOKENS)  # on a result; the rest is for the turn before
    older_limit = limit
    steps: list[Message] = []
    while True:
        least = _least_tokens(older, older_limit) + _least_tokens(last, limit)
        if least <= room or limit <= MIN_RESULT_TOKENS:
            steps = [
                *_step_messages(turn, older, older_limit, skill_tokens=limit),
                *_step_messages(turn, last, limit),
            ]
            steps = with_newest_images(steps, question.images, max_images)
            messages = _with_instruction(turn, [question, *_asides(turn, remarks), *steps], limit)
            if size(messages) <= room:
                return messages
        if older and older_limit > max(MIN_RESULT_TOKENS, limit // 8):
            older_limit = older_limit * 2 // 3
        elif limit > MIN_RESULT_TOKENS:
            limit = limit * 2 // 3
        elif older:
            remarks += older.pop(0).remarks
        elif max_images and images_in(steps):
            max_images = len(images_in(steps)) - 1
        else:
            return None


def _least_tokens(steps: Sequence[Step], limit: int) -> int:
    """The least that their clipped results take, without reading them: they may be megabytes."""
    return sum(min(fewest_tokens(result.text), limit) for step in steps for result in step.results.values())


def _images_within(room: int, question: Question) -> int:
    """How many of its tools' images a turn may show, and still have room for their words."""
    return (room - size([question])) * 2 // 3 // IMAGE_TOKENS


def _with_instruction(turn: Turn, messages: list[Message], limit: int) -> list[Message]:
    """The messages and what the model must do next, if it may not simply go on."""
    if turn.wrap_up:
        last = replace(messages[-1], text=f"{messages[-1].text}\n\n[{ANSWER_NOW}]")
        return [*messages[:-1], last]
    if turn.latest_steps and turn.steps[-1].reply.problem:
        reply = turn.steps[-1].reply
        raw = clip(reply.text.strip(), min(limit, MAX_RESULT_TOKENS)) or "(nothing)"
        return [*messages, Reply(raw, problem=reply.problem), Question(reply.problem)]
    return messages


def _steps_to_tell(turn: Turn) -> list[Step]:
    return [step for step in turn.steps if step.reply.calls or step.remarks]


def _step_messages(
    turn: Turn, steps: Sequence[Step], result_tokens: int, waiting: bool = False, skill_tokens: int = 0
) -> list[Message]:
    """A skill's own text may take `skill_tokens`, if that is more than other results get."""
    messages: list[Message] = []
    for step in steps:
        reply = step.reply
        answered = reply.text.strip() and not reply.problem and (not reply.calls or reply.purpose == "answer")
        if reply.calls:
            messages.append(reply)
        elif answered:
            messages.append(Reply(clip(reply.text, result_tokens)))
        for call in reply.calls:
            result = step.results.get(call.id) or _unsettled(call, step, waiting)
            if result.files:
                result = replace(result, files=())
            is_skill = call.tool == SKILL_TOOL and not call.arguments.get("file")
            messages.append(excerpt(result, max(result_tokens, skill_tokens) if is_skill else result_tokens))
        messages += _asides(turn, step.remarks, UNSEEN_ANSWER if answered else "")
    return messages


def _unsettled(call: Call, step: Step, waiting: bool) -> Result:
    """What stands for the result of a call that has none. One that is waiting has not failed."""
    if call.id in step.started and call.id not in step.questions:
        return Result(call.id, UNKNOWN_OUTCOME, "unknown")
    return Result(call.id, WAITING) if waiting else Result(call.id, NOT_RUN, "not_run")


def _asides(turn: Turn, remarks: Sequence[Remark], note: str = "") -> list[Message]:
    """One message for all the remarks, if there are any."""
    if not remarks:
        return []
    author = openings.author_label(turn.question.author)
    said = "\n".join(author + (remark.text.strip() or NO_TEXT) for remark in remarks)
    return [Aside(said + note, typed=said)]


def notes(turn: Turn) -> set[str]:
    """The lines that a request for this turn may hold for the model alone."""
    fixed = [TIME_LINE.format(turn.question.time), UNANSWERED, UNDECIDED, UNSEEN_ANSWER, f"[{ANSWER_NOW}]"]
    on_results = [result.note for step in turn.steps for result in step.results.values()]
    return {line for note in [*fixed, *on_results] for line in note.splitlines() if line}

"""What of a transcript fits the context, as messages that any server accepts whatever was saved."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

from agent.calls import UNKNOWN_OUTCOME
from agent.model import Message, Model, Request
from agent.transcript import Entry, Image, Question, Reply, Result, Summary, Turn, last_turn, turns

EXAMPLE_BYTES = 4_800  # the most that the tools' worked examples add to a request
IMAGE_TOKENS = 800
MAX_REPLY_TOKENS = 4_096
MAX_RESULT_TOKENS = 3_000
MIN_RESULT_TOKENS = 40
NOTE_TOKENS = 30  # what a message and the note on its clipping add
NO_IMAGE = " [An image was here. It is no longer shown.]"
SUMMARY_OPENS, SUMMARY_CLOSES = "[Summary of the conversation so far]\n", "\n[End of summary]\n\n"
TIME_LINE = "\n[Local time: {}]"
NOT_RUN = "This call was not run."
ANSWER_NOW = "No more tool calls are allowed. Answer now with what you have, and say what is missing."


def tokens(text: str) -> int:
    """An estimate that errs high for any script that the model knows well. Digits can cost a token each."""
    data = text.encode()
    others = len(data.translate(None, b"0123456789"))
    return others // 3 + len(data) - others


def size(messages: Iterable[Message]) -> int:
    total = 0
    for message in messages:
        total += tokens(message.text) + 8
        if isinstance(message, Question):
            total += IMAGE_TOKENS * len(message.images)
        elif isinstance(message, Reply):
            total += sum(tokens(f"{call.tool}{call.arguments}") + 8 for call in message.calls)
            total += tokens(message.reasoning) if message.opaque else 0
    return total


async def room(model: Model, blank: Request, limit: int) -> int:
    """The tokens left for messages beside the system prompt, the tools and the reply."""
    context = await model.context_tokens()
    tools = json.dumps([(t.name, t.description, t.parameters) for t in blank.tools], ensure_ascii=False)
    examples = "".join(repr(tool.examples) for tool in blank.tools)[:EXAMPLE_BYTES]
    fixed = tokens(blank.system + tools + examples) * 3 // 4  # English, so it is cheap
    return min(limit, context - min(context // 8, MAX_REPLY_TOKENS) - fixed)


def unsummarised(transcript: Sequence[Entry]) -> tuple[str, int]:
    """The latest summary, and the index of the first entry that it does not cover."""
    for index in reversed(range(len(transcript))):
        if isinstance(entry := transcript[index], Summary):
            return entry.text, index + 1
    return "", 0


def standing(found: Sequence[Turn]) -> list[Turn]:
    """The turns that were neither asked again nor refused by a server, which would refuse them for ever."""
    return [
        turn
        for turn, following in zip(found, [*found[1:], None], strict=False)
        if not (following and following.question.retry)
        and not (turn.halt and turn.halt.reason in ("rejected", "overflow"))
    ]


def fit(transcript: Sequence[Entry], room: int) -> list[Message] | None:
    """The last turn, then the summary and as many whole turns as fit. None if even the last turn does not."""
    summary, start = unsummarised(transcript)
    found = turns(transcript[start:])
    result_tokens = _result_tokens(room)
    if not (messages := _squeezed(last_turn(transcript), room)):
        return None
    room -= size(messages)
    preface = SUMMARY_OPENS + summary + SUMMARY_CLOSES
    if summary and tokens(preface) < room:
        room -= tokens(preface) + 1  # for rounding, once it is joined to a question
    else:
        preface = ""
    kept = [messages]
    for turn in reversed([turn for turn in standing(found) if turn is not found[-1]]):
        # A turn with long results is worth more with them clipped hard than left out.
        if (cost := size(messages := past(turn, result_tokens))) > room:
            cost = size(messages := past(turn, MIN_RESULT_TOKENS))
        if cost > room and len(kept) == 1:  # a follow-up makes no sense without the turn before
            question, answer = messages[0].text, messages[-1].text
            shortened = Reply(clip(answer, room - min(tokens(question), room // 2) - 2 * NOTE_TOKENS))
            messages = [Question(clip(question, room - size([shortened]) - NOTE_TOKENS)), shortened]
            cost = size(messages)
        if (room := room - cost) < 0:
            break
        kept.append(messages)
    first, *rest = (message for messages in reversed(kept) for message in messages)
    return [replace(first, text=preface + first.text), *rest]


def shrink(transcript: Sequence[Entry], refused: Sequence[Message], last_try: bool) -> list[Message] | None:
    """Half of what a server found too long, or else the last turn alone, if that is any shorter."""
    turn, half = last_turn(transcript), size(refused) // 2
    return (_squeezed(turn, half) if last_try else fit(transcript, half)) or _squeezed(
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
    steps = messages[start + 1 :]  # as they are: a repair message among them would pass for a new turn
    before = [replace(m, text=unstamped(m)) if isinstance(m, Question) else m for m in messages[: start + 1]]
    kept = fit([Summary(summary.removeprefix(SUMMARY_OPENS)), *before], room - size(steps))
    return [*kept, *steps] if kept else None


def present_start(messages: Sequence[Message]) -> int:
    """Where the turn under way begins. A repair message looks like a question, but is not one."""
    repairs = {i + 1 for i, m in enumerate(messages) if isinstance(m, Reply) and m.problem}
    return max(i for i, m in enumerate(messages) if isinstance(m, Question) and i not in repairs)


def unstamped(question: Question) -> str:
    """The text of a request's question, without the line that tells its time."""
    before, line, after = question.text.rpartition(TIME_LINE.format(question.time))
    return before + after if line and question.time else question.text


def past(turn: Turn, result_tokens: int) -> list[Message]:
    """An earlier turn. Its images are not paid for again, and it ends with a reply even if it got none."""
    answer = turn.answer if turn.answer and turn.answer.text.strip() else Reply("(This was not answered.)")
    return [_asked(turn.question), *_steps(turn, result_tokens), answer]


def _result_tokens(room: int) -> int:
    return min(MAX_RESULT_TOKENS, room * 2 // 3)


def _squeezed(turn: Turn, room: int) -> list[Message] | None:
    """The turn under way. Its results are clipped until it fits, and then its oldest steps are left out."""
    limit = _result_tokens(room)
    while size(messages := _present(turn, limit)) > room:
        if limit > MIN_RESULT_TOKENS:
            limit = limit * 2 // 3
        elif len(turn.tool_steps) > 1:
            turn = replace(turn, steps=turn.steps[1:])
        else:
            return None
    return messages


def _present(turn: Turn, result_tokens: int) -> list[Message]:
    images = tuple(image for image in turn.question.images if image.data)
    messages = [_asked(turn.question, images), *_steps(turn, result_tokens)]
    if turn.wrap_up:
        messages[-1] = replace(messages[-1], text=f"{messages[-1].text}\n\n[{ANSWER_NOW}]")
    elif turn.steps and (reply := turn.steps[-1].reply).problem:
        raw = clip(reply.text.strip(), result_tokens) or "(nothing)"
        messages += [Reply(raw, problem=reply.problem), Question(reply.problem)]
    return messages


def _asked(question: Question, images: tuple[Image, ...] = ()) -> Question:
    """With all that the model is told of it in its text. Only `images` are still shown."""
    text = (question.text.strip() or "(no text)") + NO_IMAGE * (len(question.images) - len(images))
    author = f"{question.author}: " if question.author else ""
    time = TIME_LINE.format(question.time) if question.time else ""
    return Question(author + text + time, images=images, time=question.time)


def _steps(turn: Turn, result_tokens: int) -> list[Message]:
    messages: list[Message] = []
    for step in turn.tool_steps:
        messages.append(step.reply)
        for call in step.reply.calls:
            if not (result := step.results.get(call.id)):
                result = Result(call.id, UNKNOWN_OUTCOME if call.id in step.started else NOT_RUN, failed=True)
            text = clip(result.text, result_tokens)
            messages.append(result if text is result.text else replace(result, text=text))
    return messages


def clip(text: str, limit: int) -> str:
    keep = len(text)
    while keep and (cost := tokens(text[:keep])) > max(limit, 0):
        keep = max(0, keep * limit // cost)
    return text if keep == len(text) else f"{text[:keep]}\n[clipped: {len(text) - keep} more characters]"

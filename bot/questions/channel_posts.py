"""Every comment replies to its channel's post, whose file the model needs only once."""

from dataclasses import replace

from agent.context.window import current_turns
from agent.transcript import Question, turns
from bot.questions.start import Found, Start
from bot.store.ops import reply
from bot.store.queue import DAY

KEPT_SECONDS = 7 * DAY
CAME_EARLIER = "[The file of the channel's post came with an earlier question]"


async def without_known_file(found: Found, start: Start) -> Start:
    """The file is left out while the turn that it came with is still in the conversation."""
    content = start.ask.content
    file = next((item for item in content.attachments if item.of_a_post), None)
    question, *rest = start.entries
    if not file or not isinstance(question, Question):
        return start
    key = f"post_files:{start.ask.place.key}"
    came_with = await found.lease.database.read(reply("HGET", key, file.message_id))
    in_view = {turn.question.id for turn in current_turns(turns(found.conversation.transcript)) if turn.steps}
    if came_with not in in_view - {question.id}:
        noted = [("HSET", key, file.message_id, question.id), ("EXPIRE", key, KEPT_SECONDS)]
        return replace(start, writes=[*start.writes, *noted])
    text = f"{CAME_EARLIER}\n{content.text}"
    others = tuple(item for item in content.attachments if not item.of_a_post)
    ask = start.ask.saying(text=text, attachments=others)
    return replace(start, ask=ask, entries=[replace(question, text=text), *rest])

"""A conversation is known by its first question. Titles are not stored, so none outlives its question."""

from agent.context import clock
from agent.transcript import Entry, Question, turns, unreplaced
from bot.chat import Place
from bot.language import t
from bot.store import conversations
from bot.store.chapters import Chapter
from bot.store.ops import Op
from bot.view.post import clip

TITLE_CHARS = 60
OPENING_ENTRIES = 20  # enough to find the transcription or the edit that took the question's place


def first_question(entries: list[Entry]) -> Question:
    """Return the first question that has words, or else an empty one."""
    for turn in unreplaced(turns(entries)):
        if turn.question.text.strip():
            return turn.question
    return Question("")


def title(question: Question) -> str:
    return clip(question.own_words.strip() or question.text, TITLE_CHARS)


def heading(place: Place, chapter: Chapter) -> Op[str]:
    def word(question: Question) -> str:
        return f"{clock.day_of(question.time) or t('no date')} · {title(question) or '…'}"

    start, stop = chapter.spans[0]
    opening = conversations.history(place, start, min(stop - start, OPENING_ENTRIES))
    return opening.map(first_question).map(word)

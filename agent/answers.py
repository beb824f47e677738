"""A turn's whole answer. A model may write it before a last call, and only a closing remark after that.

Nothing marks such text off from a note on the call, so its shape decides. A doubt goes to showing it.
"""

import re
from collections import Counter
from collections.abc import Sequence

from agent.tool import Tool
from agent.transcript import Purpose, Reply, Step, Turn

NOTE_CHARS, NOTE_LINES = 200, 2
REPEATED_SHARE = 0.85  # of a text's words, for a later text to count as saying it again
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")
# A sentence about the speaker, or about keeping something, in the bot's three languages.
ABOUT_THE_CALL = re.compile(
    r"\b(I|me|let['’]s|user|я|мне|сейчас)\b|[我记存删]|提醒|(:|…|\.\.\.)$|^\w+ing (?!is\b)"
    r"|\b(sav(e|ing)|not(e|ing)|remember|remind|memor|forg[eo]t|за?помн|сохран|запи[сш]|напом|забу|удал)",
    re.IGNORECASE,
)


def purpose(reply: Reply, tools: Sequence[Tool], labelled_thought: bool) -> Purpose:
    """What the text of a reply with calls is for."""
    text = reply.text.strip()
    sentences = [sentence for sentence in SENTENCE_END.split(text) if re.search(r"[^\W\d]|\d\d", sentence)]
    lines = sum(bool(line.strip()) for line in text.splitlines())
    long = lines > NOTE_LINES or (not labelled_thought and len(sentences) > 1 and len(text) > NOTE_CHARS)
    # Such a call is made for its effect, so the answer did not have to wait for its result.
    errands = {tool.name for tool in tools if tool.writes and not tool.approval}
    if not all(call.tool in errands for call in reply.calls):
        return "draft" if long else "thought"
    says_more = any(not ABOUT_THE_CALL.search(sentence) for sentence in sentences or text.split())
    return "answer" if long or (says_more and not labelled_thought) else "thought"


def answering(turn: Turn) -> list[Step]:
    """The steps with calls whose text is for the person. A draft is, unless more than a remark followed."""
    steps = [step for step in turn.latest_steps if step.reply.calls and step.reply.text.strip()]
    found = [step for step in steps if step.reply.purpose == "answer"]
    if steps and turn.answer and steps[-1].reply.purpose == "draft":
        draft = steps[-1].reply.text
        closing = turn.answer.text
        if len(closing) < len(draft) or _says_again(closing, draft):
            found.append(steps[-1])
    return found


def already_given(turn: Turn) -> str:
    """The answer, if the last step held it and only did something besides. Then no more need be said."""
    if not turn.latest_steps or any(result.failed for result in turn.steps[-1].results.values()):
        return ""
    reply = turn.steps[-1].reply
    acted = bool(turn.steps[-1].started)
    given = reply.purpose == "answer" or (reply.purpose == "draft" and acted)
    return reply.text if given and reply.calls else ""


def whole(turn: Turn) -> str:
    """All that the model has written for the person, with each passage once."""
    texts = [step.reply.text.strip() for step in answering(turn)]
    if turn.answer:
        texts.append(turn.answer.text)
    kept = []
    for index, text in enumerate(texts):
        if not any(_says_again(later, text) for later in texts[index + 1 :]):
            kept.append(text)
    return "\n\n".join(kept)


def _says_again(later: str, text: str) -> bool:
    """Whether the later text has nearly all the words of the other."""
    words = Counter(WORD.findall(text.casefold()))
    if not words:
        return text in later
    later_words = Counter(WORD.findall(later.casefold()))
    return (words & later_words).total() >= REPEATED_SHARE * words.total()

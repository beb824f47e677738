"""What a search sees of a turn: what was said in the chat.

Thoughts and tools' results are left out, so nothing that a group may not see is indexed or shown.
"""

from agent import answers
from agent.files.attachments import without_labels
from agent.transcript import Turn

MAX_CHARS = 30_000  # of each side


def asked(turn: Turn, whole: bool = False) -> str:
    """The question, the remarks on it, and the answers to the model's own questions."""
    chosen = []
    for step in turn.steps:
        for call_id, asking in step.questions.items():
            result = step.results.get(call_id)
            if result and not result.failed:
                chosen.append(f"({asking.question}) {result.text}")
    added = "\n".join([*(remark.text for remark in turn.remarks), *chosen])
    return f"{_ends(without_labels(turn.question), whole)}\n{_ends(added, whole)}".strip()


def answered(turn: Turn, whole: bool = False) -> str:
    """The answer, with any that was given before Continue. One that a remark overtook was never shown."""
    earlier = [
        step.reply.text
        for step in turn.steps[: turn.continued_at]
        if not (step.reply.calls or step.reply.problem or step.remarks)
    ]
    return _ends("\n".join([*earlier, answers.whole(turn)]).strip(), whole)


def _ends(text: str, whole: bool) -> str:
    """Keep both ends of a long text, since a question about a document comes before or after it."""
    if whole or len(text) <= MAX_CHARS:
        return text
    return f"{text[: MAX_CHARS // 2]}\n…\n{text[-MAX_CHARS // 2 :]}"

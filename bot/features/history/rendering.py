"""A history written out for people: /trace and /export."""

from collections.abc import Iterable

from agent.model import for_anyone
from agent.transcript import AnswerNeeded, Remark, Reply, Step, Turn
from bot.language import t
from bot.markdown.text import Text
from bot.view.card import arguments, explanation, outcome
from bot.view.post import clip
from bot.view.waiting import Wording

TRACE_CHARS = 7000  # two messages; the JSON form has everything


def trace(turn: Turn, wording: Wording) -> Text:
    calls = sum(len(step.reply.calls) for step in turn.steps)
    line_count = len(turn.steps) + 2 * calls + len(turn.remarks) + 1
    limit = max(40, min(600, TRACE_CHARS // line_count))
    lines = [Text.styled(f"❓ {clip(turn.question.text, limit)}", "bold")]
    lines += [Text(clip(line, limit)) for line in _remarks(turn.early_remarks)]
    for step in turn.steps:
        lines += _traced_step(step, step.reply is turn.answer, wording, limit)
    ending = _ending(turn)
    if ending:
        mark = "✅ " if turn.answer and not turn.halt else ""
        lines.append(Text(clip(mark + ending, max(limit, 200))))
    if turn.steps:
        lines.append(Text.styled(_tally([step.reply for step in turn.steps]), "italic"))
    return Text.join("\n", lines)


def _traced_step(step: Step, is_the_answer: bool, wording: Wording, limit: int) -> list[Text]:
    reply = step.reply
    thought = reply.reasoning if is_the_answer else reply.text.strip() or reply.reasoning
    lines = []
    if reply.problem:
        lines.append(Text(f"🔁 {clip(reply.problem, limit)}"))
    elif thought:
        lines.append(Text(f"💭 {clip(thought, limit)}"))
    for call in reply.calls:
        if call.id in step.questions:
            lines.append(Text(clip(_choice(step.questions[call.id]), limit)))
        else:
            lines.append(f"🔧 {call.tool}  " + Text.styled(clip(arguments(call, wording), limit), "code"))
        if call.id in step.results:
            lines.append(Text(f"   ↳ {clip(outcome(step.results[call.id]), limit)}"))
    return lines + [Text(clip(line, limit)) for line in _remarks(step.remarks)]


def _tally(replies: list[Reply]) -> str:
    return t(
        "{models}: {read} tokens in, {written} out",
        models=", ".join(dict.fromkeys(reply.model for reply in replies)),
        read=sum(reply.usage.input_tokens for reply in replies),
        written=sum(reply.usage.output_tokens for reply in replies),
    )


def export(turn: Turn, wording: Wording) -> str:
    """Write a turn as plain text, so that nothing in it can act as markup. One still at work gives none."""
    if not (turn.ended or turn.paused):
        return ""
    lines = [f"❓ {turn.question.author}".rstrip(), turn.question.text, *_remarks(turn.early_remarks), ""]
    for step in turn.steps:
        said = _exported_step(step, step.reply is turn.answer, wording)
        if said:
            lines += [*said, ""]
    return "\n".join([*lines, _ending(turn), "", "─" * 40, ""])


def _exported_step(step: Step, is_the_answer: bool, wording: Wording) -> list[str]:
    reply = step.reply
    lines = []
    if reply.text and not reply.problem and not is_the_answer:
        # With no calls, it is an answer that was given before Continue or a remark.
        lines.append(f"💭 {reply.text}" if reply.calls else reply.text)
    for call in reply.calls:
        if call.id in step.questions:
            lines.append(_choice(step.questions[call.id]))
        else:
            lines.append(f"🔧 {call.tool}  {arguments(call, wording)}")
        if call.id in step.results:
            lines.append("   ↳ " + outcome(step.results[call.id]).replace("\n", "\n     "))
    return lines + _remarks(step.remarks)


def _remarks(remarks: Iterable[Remark]) -> list[str]:
    return [f"💬 {remark.text}" for remark in remarks]


def _choice(asked: AnswerNeeded) -> str:
    return f"❔ {asked.question} ({' / '.join(asked.options)})"


def _ending(turn: Turn) -> str:
    if turn.halt:
        return f"⚠️ {explanation(for_anyone(turn.halt))}"
    if turn.paused:
        return "⏳ " + t("This is waiting for a person's decision.")
    return turn.answer.text if turn.answer else ""

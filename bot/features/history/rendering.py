"""A history written out for people: /trace and /export."""

from collections.abc import Iterable

from agent.transcript import AnswerNeeded, Remark, Turn
from bot.language import t
from bot.markdown.text import Text
from bot.view.card import arguments, explanation, outcome
from bot.view.post import clip
from bot.view.waiting import Wording

TRACE_CHARS = 7000  # two messages; the JSON form has everything


def trace(turn: Turn, wording: Wording) -> Text:
    calls = sum(len(step.reply.calls) for step in turn.steps)
    limit = max(40, min(600, TRACE_CHARS // (len(turn.steps) + 2 * calls + len(turn.remarks) + 1)))
    lines = [Text.styled(f"❓ {clip(turn.question.text, limit)}", "bold")]
    lines += [Text(clip(line, limit)) for line in _remarks(turn.early_remarks)]
    for step in turn.steps:
        reply = step.reply
        if reply.problem:
            lines.append(Text(f"🔁 {clip(reply.problem, limit)}"))
        elif thought := (reply is not turn.answer and reply.text.strip()) or reply.reasoning:
            lines.append(Text(f"💭 {clip(thought, limit)}"))
        for call in reply.calls:
            if asked := step.questions.get(call.id):
                lines.append(Text(clip(_choice(asked), limit)))
            else:
                lines.append(f"🔧 {call.tool}  " + Text.styled(clip(arguments(call, wording), limit), "code"))
            if result := step.results.get(call.id):
                lines.append(Text(f"   ↳ {clip(outcome(result), limit)}"))
        lines += [Text(clip(line, limit)) for line in _remarks(step.remarks)]
    if ending := _ending(turn):
        lines.append(Text(clip(f"✅ {ending}" if turn.answer and not turn.halt else ending, max(limit, 200))))
    if replies := [step.reply for step in turn.steps]:
        tally = t(
            "{models}: {read} tokens in, {written} out",
            models=", ".join(dict.fromkeys(reply.model for reply in replies)),
            read=sum(reply.usage.input_tokens for reply in replies),
            written=sum(reply.usage.output_tokens for reply in replies),
        )
        lines.append(Text.styled(tally, "italic"))
    return Text.join("\n", lines)


def export(turn: Turn, wording: Wording) -> str:
    """Plain text, so that nothing a person or a tool wrote can act as markup. Empty while it is at work."""
    if not (turn.ended or turn.paused):
        return ""
    lines = [f"❓ {turn.question.author}".rstrip(), turn.question.text, *_remarks(turn.early_remarks), ""]
    for step in turn.steps:
        reply, said = step.reply, []
        if reply.text and not reply.problem and reply is not turn.answer:
            # With no calls, it is the answer that was given before Continue or a remark.
            said.append(f"{'💭 ' if reply.calls else ''}{reply.text}")
        for call in reply.calls:
            asked = step.questions.get(call.id)
            said.append(_choice(asked) if asked else f"🔧 {call.tool}  {arguments(call, wording)}")
            if result := step.results.get(call.id):
                said.append("   ↳ " + outcome(result).replace("\n", "\n     "))
        said += _remarks(step.remarks)
        lines += [*said, ""] if said else []
    return "\n".join([*lines, _ending(turn), "", "─" * 40, ""])


def _remarks(remarks: Iterable[Remark]) -> list[str]:
    return [f"💬 {remark.text}" for remark in remarks]


def _choice(asked: AnswerNeeded) -> str:
    return f"❔ {asked.question} ({' / '.join(asked.options)})"


def _ending(turn: Turn) -> str:
    if turn.halt:
        return f"⚠️ {explanation(turn.halt)}"
    if turn.paused:
        return "⏳ " + t("This is waiting for a person's decision.")
    return turn.answer.text if turn.answer else ""

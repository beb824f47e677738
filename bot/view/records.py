"""A history written out for people: /trace and /export."""

from collections.abc import Iterable

from agent.transcript import Turn
from bot.language import t
from bot.view.card import arguments, explanation
from bot.view.post import clip
from bot.view.text import Text

TRACE_CHARS = 7000  # two messages; the JSON form has everything


def trace(turn: Turn) -> Text:
    calls = sum(len(step.reply.calls) for step in turn.steps)
    limit = max(40, min(600, TRACE_CHARS // (len(turn.steps) + 2 * calls + 1)))
    lines = [Text.styled(f"❓ {clip(turn.question.text, limit)}", "bold")]
    for step in turn.steps:
        reply = step.reply
        if reply.problem:
            lines.append(Text(f"🔁 {clip(reply.problem, limit)}"))
        elif thought := (reply.calls and reply.text.strip()) or reply.reasoning:
            lines.append(Text(f"💭 {clip(thought, limit)}"))
        for call in reply.calls:
            lines.append(f"🔧 {call.tool}  " + Text.styled(clip(arguments(call), limit), "code"))
            if result := step.results.get(call.id):
                lines.append(Text(f"   ↳ {clip(result.text, limit)}"))
    if turn.ended:
        ending = f"⚠️ {explanation(turn.halt)}" if turn.halt else f"✅ {turn.steps[-1].reply.text}"
        lines.append(Text(clip(ending, max(limit, 200))))
    if replies := [step.reply for step in turn.steps]:
        tally = t(
            "{models}: {read} tokens in, {written} out",
            models=", ".join(dict.fromkeys(reply.model for reply in replies)),
            read=sum(reply.usage.input_tokens for reply in replies),
            written=sum(reply.usage.output_tokens for reply in replies),
        )
        lines.append(Text.styled(tally, "italic"))
    return Text.join("\n", lines)


def export(turns: Iterable[Turn]) -> str:
    """Plain text, so that nothing a person or a tool wrote can act as markup."""
    lines = []
    for turn in turns:
        if not turn.ended:
            continue  # it is under way, or a copy follows
        lines += [f"❓ {turn.question.author}".rstrip(), turn.question.text, ""]
        for step in turn.steps:
            if step.reply.problem or step.reply is turn.answer:
                continue
            # With no calls, it is the answer that was given before Continue.
            lines += [f"{'💭 ' if step.reply.calls else ''}{step.reply.text}"] if step.reply.text else []
            for call in step.reply.calls:
                lines.append(f"🔧 {call.tool}  {arguments(call)}")
                if result := step.results.get(call.id):
                    lines.append("   ↳ " + result.text.replace("\n", "\n     "))
            lines.append("")
        lines += [f"⚠️ {explanation(turn.halt)}" if turn.halt else turn.steps[-1].reply.text, "", "─" * 40, ""]
    return "\n".join(lines)

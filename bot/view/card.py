"""The card: what one message shows of a run, from its first moment to its ending."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from agent import answers, documents, steering
from agent.edits import replaced_calls
from agent.model import SENTENCES
from agent.transcript import Call, Delta, Event, Halt, Progress, Reply, Restart, Result, Step, Turn, findings
from bot.chat import Audience
from bot.language import t
from bot.markdown.plain import render
from bot.markdown.text import Text, split
from bot.view import waiting
from bot.view.post import Button, Keyboard, clip
from bot.view.waiting import Wording, as_given

STREAM_CHARS = 1400  # with the steps, this fits one message even if all of it is emoji
STEPS_UNITS = 1000
MAX_CALLS_SHOWN = 6
MAX_REMARKS_SHOWN = 3
CHANGE_CHARS = 300  # a whole fact


@dataclass(frozen=True, slots=True)
class Appearance:
    audience: Audience
    thinking: str = "full"  # or "actions", or "off"
    heading: str = ""  # what stands above all else, such as a scheduled question
    model: str = ""  # the one that was asked
    fallback: str = ""
    public: frozenset[str] | None = None  # the tools whose words the chat may see, if not all
    why_held: str = ""
    rich: bool = False
    wording: Wording = as_given

    def shows(self, call: Call) -> bool:
        return self.public is None or call.tool in self.public


@dataclass(slots=True)
class Live:
    """What has streamed since the last entry. Only a bounded start is kept, so a token costs a constant."""

    streams: dict[str, str] = field(default_factory=dict)
    written: int = 0
    progress: dict[str, str] = field(default_factory=dict)
    unread_remarks: Sequence[str] = ()  # those that wait for the next step

    def apply(self, event: Event) -> None:
        match event:
            case Delta(channel, text):
                if len(kept := self.streams.get(channel, "")) < STREAM_CHARS:
                    self.streams[channel] = (kept + text)[:STREAM_CHARS]
                self.written += len(text) if channel == "text" else 0
            case Progress(call_id, text):
                self.progress[call_id] = text
            case Reply() | Restart():
                self.streams, self.written, self.progress = {}, 0, {}


def stop_button(run: str) -> Keyboard:
    return ((Button(t("Stop"), f"stop:{run}"),),)


def can_stop(buttons: Keyboard) -> bool:
    return any(button.data.startswith("stop:") for row in buttons for button in row)


def working(turn: Turn, live: Live, appearance: Appearance) -> Text:
    remarks = [Text(f"↪️ {clip(remark.text, 60)}") for remark in turn.remarks[-MAX_REMARKS_SHOWN:]]
    remarks += [Text(f"↪️ {clip(remark, 60)} …") for remark in live.unread_remarks]
    parts = [_steps(turn, appearance, live)]
    if appearance.audience is Audience.ASKER:
        thought = live.streams.get("thought") or live.streams.get("reasoning", "")
        if thought.strip() and appearance.thinking == "full":
            parts.append(Text(f"💭 {clip(thought, 200)}"))
        if draft := render(live.streams.get("text", "")):
            more = t("({count} characters)", count=live.written) if live.written > STREAM_CHARS else ""
            parts.append(("\n" if any(parts) else "") + draft + f" … {more}")
    return split(_lines(Text(appearance.heading), *remarks, _lines(*parts) or Text("💭 " + t("Thinking…"))))[
        0
    ]


def pages(
    turn: Turn, appearance: Appearance, seconds: float, notify: bool, answer: Text | None = None
) -> list[Text]:
    """How a run ends or pauses. The first page takes the card's place; if it is blank, the card goes.

    `answer` is shown in the place of the turn's own.
    """
    above, below = frame(turn, appearance, seconds, notify)
    if turn.paused:
        answer = Text()
    elif not (answer := answer or render(answers.whole(turn))) and not turn.halt:
        answer = Text(t("(The answer was blank. Try /retry.)"))
    kept = (split(_folded(turn, appearance, seconds))[:1] or [Text()]) if notify else []
    return [*kept, *split(_paragraphs(above, answer, below))]


def frame(turn: Turn, appearance: Appearance, seconds: float, notify: bool) -> tuple[Text, Text]:
    """What stands above the answer, and below it."""
    heading, ending, changed = (
        Text(appearance.heading),
        _ending(turn, appearance),
        Text("\n".join(changes(turn, appearance.wording))),
    )
    if turn.paused and not notify:
        return _lines(heading, _steps(turn, appearance)), _paragraphs(changed, ending)
    return heading, _paragraphs(ending, Text() if notify else _folded(turn, appearance, seconds), changed)


def explanation(halt: Halt) -> str:
    match halt.reason:
        case "quota":
            return quota_used_up(halt.detail)
        case "expired":
            return t("Nobody approved the call in time, so it was not run. Use /retry to ask again.")
        case "unanswered":
            return t("My question got no answer in time. Use /retry to ask again.")
        case "superseded":
            return t("The conversation moved on, so the call was not run.")
        case "failed":
            return t("Something went wrong on my side, so I set this aside. Please try again.")
        case "file":
            return halt.detail
        case "denied":
            return t("You no longer have access to this bot.")
    return t(SENTENCES[halt.reason], model=halt.model, detail=halt.detail)


def unreadable(error: documents.BadFile) -> Halt:
    return Halt("file", detail=t(documents.SENTENCES[error.reason], **error.values))


def quota_used_up(scope: str) -> str:
    if scope == "user":
        return t("Your quota for today is used up. Try again tomorrow; /usage shows it.")
    if scope == "group":
        return t("This group's quota for today is used up. Try again tomorrow.")
    return t("The bot's quota for today is used up. Try again tomorrow.")


def arguments(call: Call, wording: Wording = as_given) -> str:
    values = list(call.arguments.values())
    if len(values) == 1 and isinstance(values[0], str):
        return values[0]
    return ", ".join(f"{name}={json.dumps(v, ensure_ascii=False)}" for name, v in wording(call).items())


def outcome(result: Result) -> str:
    """For people: the tool's own words, and none of what the model alone is told."""
    match result.status:
        case "unknown":
            return t("It was interrupted, so I do not know whether it worked.")
        case "denied":
            return t("Not approved, so not run.")
        case "repeated":
            return t("I have that result already.")
        case "not_run":
            return t("Not run.")
    return result.text or ", ".join(file.name for file in result.files) or t("Done.")


def changes(turn: Turn, wording: Wording = as_given) -> list[str]:
    """A line for each thing that the run changed. No setting hides them."""
    lines = []
    replaced = replaced_calls(turn)
    for call, runs in steering.changes(turn):
        given = " · ".join(
            clip(waiting.spelled_out(" ".join(v.split())), CHANGE_CHARS) for v in _named(call, wording)
        )
        line = f"{call.tool}  {clip(given, 2 * CHANGE_CHARS)}".strip()
        if any(call is other for other in replaced):
            lines.append("🗑 " + t("Replaced: {call}", call=line))
        else:
            lines.append(f"✏️ {line}" if runs == 1 else f"🔁 {runs} × {line}")
    return lines


def left_behind(turn: Turn, notice: str, wording: Wording) -> list[Text]:
    """In the place of a request for approval that nobody answered."""
    return split(_paragraphs(render(answers.whole(turn)), Text("\n".join([notice, *changes(turn, wording)]))))


def _named(call: Call, wording: Wording) -> list[str]:
    """The arguments, with a name where the value alone would say nothing."""
    return [
        v if isinstance(v, str) else f"{name}={json.dumps(v, ensure_ascii=False)}"
        for name, v in wording(call).items()
    ]


def _ending(turn: Turn, appearance: Appearance) -> Text:
    if turn.paused:
        return _lines(waiting.request(turn, appearance.wording), Text.styled(appearance.why_held, "italic"))
    if turn.halt:
        sign = "⏹" if turn.halt.reason == "stopped" else "⚠️"
        return _paragraphs(Text(f"{sign} {explanation(turn.halt)}"), _findings(turn, appearance))
    assert turn.answer
    notes = []
    if turn.wrap_up and turn.wrap_up.reason == "step_limit":
        notes.append(t("I reached the step limit, so this may be incomplete."))
    elif turn.wrap_up and turn.wrap_up.reason == "time_limit":
        notes.append(t("I ran out of time, so this may be incomplete."))
    elif turn.wrap_up:
        notes.append(t("The model kept repeating one call, so this may be incomplete."))
    if turn.answer.cut_off:
        notes.append(t("The model hit its length limit, so this is cut off."))
    if appearance.fallback not in ("", appearance.model) and any(
        step.reply.model == appearance.fallback for step in turn.steps
    ):
        notes.append(t("{other} stood in for {model}.", other=appearance.fallback, model=appearance.model))
    return Text.styled(" ".join(notes), "italic")


def _folded(turn: Turn, appearance: Appearance, seconds: float) -> Text:
    if not (steps := _steps(turn, appearance)):
        return Text()
    count = len(turn.tool_steps)
    tally = t("1 step") if count == 1 else t("{count} steps", count=count)
    took = t("{seconds} s", seconds=f"{seconds:.1f}")
    return Text.styled(f"{tally} · {took}\n" + steps, "expandable_blockquote")


def _findings(turn: Turn, appearance: Appearance) -> Text:
    steps = [
        replace(s, reply=Reply(calls=tuple(filter(appearance.shows, s.reply.calls)))) for s in turn.steps
    ]
    found = findings(replace(turn, steps=steps)) if turn.wrap_up else ""
    return Text(found and t("What I found so far:") + "\n" + found)


def _steps(turn: Turn, appearance: Appearance, live: Live | None = None) -> Text:
    """The latest steps that fit; older ones fold away."""
    if appearance.thinking == "off":
        return Text()
    steps = turn.tool_steps
    shown: list[Text] = []
    said = {id(step) for step in answers.answering(turn)} if turn.ended else set()
    # The thoughts that follow a result retell it.
    last_told = next(
        (n for n, s in enumerate(steps) if not all(map(appearance.shows, s.reply.calls))), len(steps)
    )
    for number, step in reversed(list(enumerate(steps))):
        thought = ("" if id(step) in said else step.reply.text.strip()) or step.reply.reasoning
        thought = thought if number <= last_told and not turn.question.confided else ""
        text = _step(step, clip(thought, 200), appearance, live if step is turn.steps[-1] else None)
        if shown and sum(part.units for part in shown) + text.units > STEPS_UNITS:
            shown.append(Text("… " + t("earlier steps: {count} (/trace)", count=len(steps) - len(shown))))
            break
        shown.append(text)
    return _lines(*reversed(shown))


def _step(step: Step, thought: str, appearance: Appearance, live: Live | None) -> Text:
    full, calls = appearance.thinking == "full", step.reply.calls
    lines = [Text(f"💭 {thought}")] if thought and full else []
    for call in calls[:MAX_CALLS_SHOWN]:
        result = step.results.get(call.id)
        state = " …" if live and not result else " ✗" if result and result.failed else ""
        lines.append(
            f"🔧 {clip(call.tool, 64)}  "
            + Text.styled(clip(arguments(call, appearance.wording), 80), "code")
            + state
        )
        if result and full and appearance.audience is Audience.ASKER:
            lines.append(Text(f"   ↳ {clip(outcome(result), 100)}"))
        elif not result and live and call.id in live.progress and appearance.shows(call):
            lines.append(Text(f"   ↳ {clip(live.progress[call.id], 100)}"))
    if len(calls) > MAX_CALLS_SHOWN:
        lines.append(Text(f"🔧 +{len(calls) - MAX_CALLS_SHOWN}"))
    return _lines(*lines)


def _lines(*parts: Text) -> Text:
    return Text.join("\n", filter(None, parts))


def _paragraphs(*parts: Text) -> Text:
    return Text.join("\n\n", filter(None, parts))

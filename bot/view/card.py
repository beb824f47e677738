"""The card: what one message shows of a run, from its first moment to its ending.

`working` draws it while the run goes on, and `pages` draws it once the run has ended or paused.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from agent import answers, documents, steering
from agent.edits import replaced_calls
from agent.model import SENTENCES, WITH_DETAIL
from agent.transcript import Call, Delta, Event, Halt, Progress, Reply, Restart, Result, Step, Turn, findings
from bot.chat import Audience
from bot.language import t
from bot.markdown.plain import render
from bot.markdown.text import Text, split
from bot.view import forms, waiting
from bot.view.post import Button, Keyboard, clip
from bot.view.waiting import Wording, as_given

STREAM_CHARS = 1400  # with the steps, this fits one message even if all of it is emoji
STEPS_UNITS = 1000
MAX_CALLS_SHOWN = 6
MAX_REMARKS_SHOWN = 3
CHANGE_CHARS = 300  # a whole fact


@dataclass(frozen=True, slots=True)
class Appearance:
    """All that decides how a turn is drawn, beside the turn itself."""

    audience: Audience
    thinking: str = "full"  # or "actions", or "off"
    heading: str = ""  # what stands above all else, such as a scheduled question
    model: str = ""  # the one that was asked
    fallback: str = ""  # the model that stands in when that one is out of service
    public: frozenset[str] | None = None  # the tools whose words the chat may see, if not all
    why_held: str = ""  # why a call waits for approval, if its tool would not have asked
    rich: bool = False  # the answer may go as a rich message
    wording: Wording = as_given

    def shows(self, call: Call) -> bool:
        return self.public is None or call.tool in self.public


@dataclass(slots=True)
class Live:
    """What has streamed since the last entry. Only a bounded start is kept, so a token costs a constant."""

    streams: dict[str, str] = field(default_factory=dict)  # by channel: text, thought or reasoning
    written: int = 0  # characters of text, also beyond those that are kept
    progress: dict[str, str] = field(default_factory=dict)  # by the id of a running call
    unread_remarks: Sequence[str] = ()  # those that wait for the next step

    def apply(self, event: Event) -> None:
        match event:
            case Delta(channel, text):
                kept = self.streams.get(channel, "")
                if len(kept) < STREAM_CHARS:
                    self.streams[channel] = (kept + text)[:STREAM_CHARS]
                if channel == "text":
                    self.written += len(text)
            case Progress(call_id, text):
                self.progress[call_id] = text
            case Reply() | Restart():
                self.streams = {}
                self.written = 0
                self.progress = {}


def stop_button(run: str) -> Keyboard:
    button = Button(t("Stop"), f"stop:{run}", stops_run=True)
    return ((button,),)


def working(turn: Turn, live: Live, appearance: Appearance) -> Text:
    """Draws a run that is at work. Only a card that the asker alone reads shows what is streaming."""
    remarks = [Text(f"↪️ {clip(remark.text, 60)}") for remark in turn.remarks[-MAX_REMARKS_SHOWN:]]
    remarks += [Text(f"↪️ {clip(remark, 60)} …") for remark in live.unread_remarks]
    body = _steps(turn, appearance, live)
    if appearance.audience is Audience.ASKER:
        thought = live.streams.get("thought") or live.streams.get("reasoning", "")
        if thought.strip() and appearance.thinking == "full":
            body = _lines(body, Text(f"💭 {clip(thought, 200)}"))
        body = _paragraphs(body, _draft(live))
    if not body:
        body = Text("💭 " + t("Thinking…"))
    return split(_lines(Text(appearance.heading), *remarks, body))[0]


def _draft(live: Live) -> Text:
    """Draws the start of the answer that is being written."""
    draft = render(live.streams.get("text", ""))
    if not draft:
        return Text()
    length = t("({count} characters)", count=live.written) if live.written > STREAM_CHARS else ""
    return draft + f" … {length}"


def pages(
    turn: Turn, appearance: Appearance, seconds: float, notify: bool, answer: Text | None = None
) -> list[Text]:
    """Draws a run that has ended or paused. The first page replaces the card, and a blank one deletes it.

    With `notify`, the first page holds only the steps, so that the rest arrives as a new message.
    `answer` is shown in the place of the turn's own.
    """
    if turn.paused:
        answer = Text()
    elif not answer:
        answer = render(answers.whole(turn))
        if not answer and not turn.halt:
            answer = Text(t("(The answer was blank. Try /retry.)"))
    above, below = frame(turn, appearance, seconds, notify)
    answer_pages = split(_paragraphs(above, answer, below))
    if not notify:
        return answer_pages
    step_pages = split(_folded_steps(turn, appearance, seconds)) or [Text()]
    return [step_pages[0], *answer_pages]


def frame(turn: Turn, appearance: Appearance, seconds: float, notify: bool) -> tuple[Text, Text]:
    """Returns what stands above the answer, and what stands below it."""
    heading = Text(appearance.heading)
    ending = _ending(turn, appearance)
    changed = Text("\n".join(changes(turn, appearance.wording)))
    if notify:
        return heading, _paragraphs(ending, changed)
    if turn.paused:
        return _lines(heading, _steps(turn, appearance)), _paragraphs(changed, ending)
    return heading, _paragraphs(ending, _folded_steps(turn, appearance, seconds), changed)


def explanation(halt: Halt) -> str:
    """Says why a turn ended without an answer, in the reader's language."""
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
    sentence = t(SENTENCES[halt.cause or halt.reason], model=halt.model)
    return t(WITH_DETAIL, sentence=sentence, detail=halt.detail) if halt.detail else sentence


def unreadable(error: documents.BadFile) -> Halt:
    return Halt("file", detail=t(documents.SENTENCES[error.reason], **error.values))


def quota_used_up(scope: str) -> str:
    if scope == "user":
        return t("Your quota for today is used up. Try again tomorrow; /usage shows it.")
    if scope == "group":
        return t("This group's quota for today is used up. Try again tomorrow.")
    return t("The bot's quota for today is used up. Try again tomorrow.")


def arguments(call: Call, wording: Wording = as_given) -> str:
    """Words a call's arguments on one line. A single text stands without its name."""
    values = list(call.arguments.values())
    if len(values) == 1 and isinstance(values[0], str):
        return values[0]
    return ", ".join(_with_name(name, value) for name, value in wording(call).items())


def outcome(result: Result) -> str:
    """Words a result for people: the tool's own text, without the notes that are for the model."""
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
    """Returns a line for each thing that the run changed. No setting hides these lines."""
    lines = []
    replaced = replaced_calls(turn)
    for call, times in steering.changes(turn):
        line = _change(call, wording)
        if any(call is other for other in replaced):
            lines.append("🗑 " + t("Replaced: {call}", call=line))
        elif times == 1:
            lines.append(f"✏️ {line}")
        else:
            lines.append(f"🔁 {times} × {line}")
    return lines


def left_behind(turn: Turn, notice: str, wording: Wording) -> list[Text]:
    """Draws the pages that replace a request for approval that nobody answered."""
    below = Text("\n".join([notice, *changes(turn, wording)]))
    return split(_paragraphs(render(answers.whole(turn)), below))


def _change(call: Call, wording: Wording) -> str:
    """Words a call that changed something. Only values that are not texts need their names."""
    values = []
    for name, value in wording(call).items():
        text = value if isinstance(value, str) else _with_name(name, value)
        one_line = " ".join(text.split())
        values.append(clip(waiting.spelled_out(one_line), CHANGE_CHARS))
    given = clip(" · ".join(values), 2 * CHANGE_CHARS)
    return f"{call.tool}  {given}".strip()


def _with_name(name: str, value: object) -> str:
    return f"{name}={json.dumps(value, ensure_ascii=False)}"


def _ending(turn: Turn, appearance: Appearance) -> Text:
    """Draws what the run asks of a person, or why it halted, or what its answer may lack."""
    form = forms.awaited(turn)
    if form:
        is_private = appearance.audience is Audience.ASKER
        return forms.question(form) if is_private else forms.pointer(form, turn.question.author)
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
    if turn.all_calls_failed:
        notes.append(t("No tool gave a result, so this answer is the model's word alone."))
    if turn.answer.cut_off:
        notes.append(t("The model hit its length limit, so this is cut off."))
    has_fallback = appearance.fallback not in ("", appearance.model)
    if has_fallback and any(step.reply.model == appearance.fallback for step in turn.steps):
        notes.append(t("{other} stood in for {model}.", other=appearance.fallback, model=appearance.model))
    return Text.styled(" ".join(notes), "italic")


def _folded_steps(turn: Turn, appearance: Appearance, seconds: float) -> Text:
    """Draws the steps as a quotation that opens on a tap."""
    steps = _steps(turn, appearance)
    if not steps:
        return Text()
    count = len(turn.tool_steps)
    tally = t("1 step") if count == 1 else t("{count} steps", count=count)
    took = t("{seconds} s", seconds=f"{seconds:.1f}")
    return Text.styled(f"{tally} · {took}\n" + steps, "expandable_blockquote")


def _findings(turn: Turn, appearance: Appearance) -> Text:
    """Draws the results that the chat may see, for a run that reached a limit and gave no answer."""
    if not turn.wrap_up:
        return Text()
    steps = []
    for step in turn.steps:
        public_calls = tuple(call for call in step.reply.calls if appearance.shows(call))
        steps.append(replace(step, reply=Reply(calls=public_calls)))
    found = findings(replace(turn, steps=steps))
    if not found:
        return Text()
    return Text(t("What I found so far:") + "\n" + found)


def _steps(turn: Turn, appearance: Appearance, live: Live | None = None) -> Text:
    """Draws the latest steps that fit, below a count of the earlier ones."""
    if appearance.thinking == "off":
        return Text()
    steps = turn.tool_steps
    in_the_answer = {id(step) for step in answers.answering(turn)} if turn.ended else set()
    public_thoughts = _count_public_thoughts(turn, steps, appearance)
    shown: list[Text] = []
    for index, step in reversed(list(enumerate(steps))):
        thought = ""
        if index < public_thoughts:
            said = "" if id(step) in in_the_answer else step.reply.text.strip()
            thought = clip(said or step.reply.reasoning, 200)
        text = _step(step, thought, appearance, live if step is turn.steps[-1] else None)
        if shown and sum(part.units for part in shown) + text.units > STEPS_UNITS:
            shown.append(Text("… " + t("earlier steps: {count} (/trace)", count=len(steps) - len(shown))))
            break
        shown.append(text)
    return _lines(*reversed(shown))


def _count_public_thoughts(turn: Turn, steps: Sequence[Step], appearance: Appearance) -> int:
    """Counts the first steps whose thoughts may be shown. One after a private result may retell it."""
    if turn.question.confided:
        return 0
    for count, step in enumerate(steps, 1):
        if not all(appearance.shows(call) for call in step.reply.calls):
            return count
    return len(steps)


def _step(step: Step, thought: str, appearance: Appearance, live: Live | None) -> Text:
    """Draws one step. It gets `live` only if it is the step under way."""
    in_full = appearance.thinking == "full"
    calls = step.reply.calls
    lines = []
    if thought and in_full:
        lines.append(Text(f"💭 {thought}"))
    for call in calls[:MAX_CALLS_SHOWN]:
        result = step.results.get(call.id)
        given = Text.styled(clip(arguments(call, appearance.wording), 80), "code")
        lines.append(f"🔧 {clip(call.tool, 64)}  " + given + _status_mark(result, live))
        if result:
            if in_full and appearance.audience is Audience.ASKER:
                lines.append(Text(f"   ↳ {clip(outcome(result), 100)}"))
        elif live and call.id in live.progress and appearance.shows(call):
            lines.append(Text(f"   ↳ {clip(live.progress[call.id], 100)}"))
    if len(calls) > MAX_CALLS_SHOWN:
        lines.append(Text(f"🔧 +{len(calls) - MAX_CALLS_SHOWN}"))
    return _lines(*lines)


def _status_mark(result: Result | None, live: Live | None) -> str:
    if result:
        return " ✗" if result.failed else ""
    return " …" if live else ""


def _lines(*parts: Text) -> Text:
    return Text.join("\n", filter(None, parts))


def _paragraphs(*parts: Text) -> Text:
    return Text.join("\n\n", filter(None, parts))

"""What a conversation is made of, and pure questions about it.

A transcript is an append-only list of frozen entries. It is also the checkpoint: running the loop on it
again carries on from wherever it ends. `turns` reads the list into `Turn`s, each a question with its steps.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field, PlainSerializer, TypeAdapter

from agent.citations import Attached, Citation, Quoted
from agent.form import Draft, Form, Value
from agent.older_formats import with_status, with_trust
from agent.text import well_formed as well_formed
from agent.trust import Trust


@dataclass(frozen=True, slots=True, weakref_slot=True)
class Image:
    """An image for the model to see."""

    media_type: str
    data: str  # base64; empty once the bytes are no longer kept


def without_data(images: Iterable[Image]) -> tuple[Image, ...]:
    return tuple(replace(image, data="") for image in images)


@dataclass(frozen=True, slots=True)
class File:
    """What a tool gives to the person. A saved transcript keeps its name, and not its bytes."""

    name: str
    data: Annotated[bytes, Field(exclude=True)] = field(default=b"", repr=False)
    for_model: bool = field(default=True, compare=False)  # if it is an image, the model sees it too
    # The size and digest of `data` are noted when a tool gives the file.
    size: int = field(default=0, compare=False)
    digest: str = field(default="", compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not isinstance(self.data, bytes):
            raise TypeError("A File takes its name as str and its data as bytes.")


@dataclass(frozen=True, slots=True)
class Question:
    """What a person asks. It opens a turn."""

    text: str
    author: str = ""  # told to the model where several people talk
    images: tuple[Image, ...] = ()
    retry: bool = False  # takes the place of the turn before it
    dictated: bool = False  # the model wrote it earlier, so it has no person's authority
    time: str = ""  # when it was asked, as `clock.now` words it; stored, so that no later request differs
    brief: str = ""  # `text` with its long documents in outline: for later turns, and where it does not fit
    typed: str | None = None  # the asker's own part of `text`, if there is more: files, forwards, a quotation
    trust: Trust = "model"  # whose words those other parts are
    author_id: int = 0  # tells people of one name apart; the model never sees it
    confided: bool = False  # the model is given earlier results that not all who see this turn may read
    id: str = ""  # a later turn with the same id takes this one's place
    attached: tuple[Attached, ...] = field(default=(), compare=False)  # the attachments that open `text`
    quoted: tuple[Quoted, ...] = field(default=(), compare=False)  # other people's messages in `text`
    kind: Literal["question"] = "question"

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", well_formed(self.text))
        object.__setattr__(self, "author", well_formed(self.author))
        object.__setattr__(self, "typed", self.typed and well_formed(self.typed))

    @property
    def own_words(self) -> str:
        return self.text if self.typed is None else self.typed

    def same_asker(self, other: "Question") -> bool:
        if self.author_id and other.author_id:
            return self.author_id == other.author_id
        return self.author == other.author


@dataclass(frozen=True, slots=True)
class Remark:
    """More from the asker, in a turn that is under way or just answered. It renews the limit on steps."""

    text: str
    kind: Literal["remark"] = "remark"

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", well_formed(self.text))


@dataclass(frozen=True, slots=True)
class Call:
    """A model's request to run a tool."""

    id: str  # distinct within its reply
    tool: str
    arguments: dict[str, Any]

    def same(self, other: "Call") -> bool:
        return self.tool == other.tool and self.arguments == other.arguments


@dataclass(frozen=True, slots=True)
class Usage:
    """What one request to a model took."""

    input_tokens: int = 0  # the cached ones included
    output_tokens: int = 0  # reasoning included
    cached_tokens: int = 0
    cache_write_tokens: int = 0  # a part of the input too
    audio_seconds: float = 0
    usd: float | None = None  # the cost, if the provider states it
    long_write_tokens: int = 0  # those of the cache's writes that are kept for longer, at a higher price


Purpose: TypeAlias = Literal["thought", "draft", "answer"]


@dataclass(frozen=True, slots=True)
class Reply:
    """One reply of a model. With no calls, its text is the answer, or the end of it."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    reasoning: str = ""
    problem: str = ""  # why it is unusable, worded for the model; `text` is then the raw reply
    cut_off: bool = False  # it ran into the output limit
    model: str = ""
    opaque: dict[str, Any] | None = None  # signatures and the like; goes back only to `model`
    usage: Usage = Usage()
    purpose: Purpose = "thought"  # of the text beside calls; `agent.answers` reads it
    carried: bool = False  # its calls were made in an earlier try at the question: see `agent.edits`
    answered: bool = False  # that try succeeded, and the question has not changed since
    kind: Literal["reply"] = "reply"


@dataclass(frozen=True, slots=True)
class ApprovalNeeded:
    """A call waits for a person's `Verdict`."""

    call_id: str
    held: bool = False  # its tool's own rule lets it pass; it waits for outside text in view, or as a repeat
    again: bool = False  # it would repeat an effect
    kind: Literal["approval_needed"] = "approval_needed"


@dataclass(frozen=True, slots=True)
class Verdict:
    """A person's decision on a call that waits for approval."""

    call_id: str
    approved: bool
    rest_of_turn: bool = False  # if approved, no call of its tool waits for that reason again in this turn
    only_held: bool = (
        False  # `rest_of_turn` lifts only the wait that outside text causes, not the tool's rule
    )
    kind: Literal["verdict"] = "verdict"


@dataclass(frozen=True, slots=True)
class Revocation:
    """Ends all that verdicts have allowed for the rest of the turn, repeats included."""

    kind: Literal["revocation"] = "revocation"


@dataclass(frozen=True, slots=True)
class Started:
    """Written before a call that has an effect or must not run twice."""

    call_id: str
    kind: Literal["started"] = "started"


# With any but the first two, a result's text is not the tool's own: see `agent.results`.
Status: TypeAlias = Literal["ok", "failed", "unknown", "denied", "repeated", "not_run"]


@dataclass(frozen=True, slots=True)
class Result:
    """What came of a call. Every call gets one, unless its turn halts."""

    call_id: str
    text: str
    status: Status = "ok"
    # `trust` and `writes` are as the tool declared them at the time of the call.
    trust: Trust = field(default="outside", compare=False)
    writes: bool | None = field(default=False, compare=False)
    files: tuple[File, ...] = ()
    images: Annotated[tuple[Image, ...], PlainSerializer(without_data)] = ()  # for the model
    sources: tuple[Citation, ...] = field(default=(), compare=False)  # what its text may quote
    note: str = ""  # follows the text for the model, and is shown to no person
    delivered: bool = field(default=False, compare=False)  # the person has a file from this call
    dropped: int = 0  # the characters that were too many to keep
    replaces: tuple[Call, ...] = ()  # earlier calls of the turn, which are undone once it has succeeded
    partial: bool = field(default=False, compare=False)  # the text is one page of several
    # What to compare with a later result, if the text also has parts that change by themselves, like a clock.
    gist: str | None = None
    kind: Literal["result"] = "result"

    @property
    def failed(self) -> bool:
        """Whether the call did not succeed, for whatever reason."""
        return self.status != "ok"

    @property
    def began(self) -> bool:
        """Whether the tool was called, whatever came of that."""
        return self.status in ("ok", "failed", "unknown")

    @property
    def whole(self) -> str:
        """The text and the note, as the model reads them."""
        return "\n".join(filter(None, [self.text, self.note]))


@dataclass(frozen=True, slots=True)
class AnswerNeeded:
    """A call waits for the asker, who picks an option or types something else."""

    call_id: str
    question: str
    options: tuple[str, ...]
    kind: Literal["answer_needed"] = "answer_needed"

    def answered(self, text: str) -> Result:
        """The entry that ends the wait."""
        return Result(self.call_id, well_formed(text).strip() or "(no text)", trust="model")


@dataclass(frozen=True, slots=True)
class FormFilled:
    """How far the asker has got with a call's form. Once the draft has an outcome, the call goes on."""

    call_id: str
    draft: Draft
    kind: Literal["form_filled"] = "form_filled"


@dataclass(frozen=True, slots=True)
class FormNeeded:
    """A call has begun, and waits for the asker to fill in a form or open a link. No model sees either."""

    call_id: str
    form: Form
    draft: Draft = field(default_factory=Draft)  # in a `Turn`, it is the latest one
    kind: Literal["form_needed"] = "form_needed"

    def accepted(self, values: dict[str, Value] | None = None) -> FormFilled:
        """The entry that sends all the fields' values at once, unchecked."""
        return FormFilled(self.call_id, Draft(values or {}, outcome="accepted"))

    def declined(self) -> FormFilled:
        return FormFilled(self.call_id, Draft(outcome="declined"))


Wait: TypeAlias = ApprovalNeeded | AnswerNeeded | FormNeeded


@dataclass(frozen=True, slots=True)
class WrapUp:
    """From here on the model must answer without tools."""

    reason: Literal["step_limit", "time_limit", "repeating"]
    lifted: bool = False  # if true, it cancels the earlier WrapUp, as CONTINUE does
    kind: Literal["wrap_up"] = "wrap_up"


# Opens a turn again that ended at the step or time limit, with a fresh allowance of both.
CONTINUE = WrapUp("step_limit", lifted=True)


@dataclass(frozen=True, slots=True)
class Halt:
    """Ends a turn without an answer, and so closes its open calls. `agent.model.explain` words it."""

    reason: str
    model: str = ""
    detail: str = ""
    kind: Literal["halt"] = "halt"
    cause: str = ""  # of a model's failure, where its reason says too little


@dataclass(frozen=True, slots=True)
class Summary:
    """Stands, in requests, for all the entries before it."""

    text: str
    trust: Trust = field(default="outside", compare=False)  # of what it retells
    kind: Literal["summary"] = "summary"


_OtherEntry: TypeAlias = Remark | Reply | Wait | Verdict | Revocation | FormFilled | Started | WrapUp | Halt
Entry: TypeAlias = Question | Result | _OtherEntry | Summary


@dataclass(frozen=True, slots=True)
class Delta:
    """A piece of the reply being written. "text" may yet turn out to be a thought."""

    channel: Literal["reasoning", "thought", "text"]
    text: str


@dataclass(frozen=True, slots=True)
class Restart:
    """The deltas since the last reply are void."""

    cause: Halt | None = field(default=None, compare=False)  # the failure for which another model stands in


@dataclass(frozen=True, slots=True)
class Progress:
    """A running tool's report."""

    call_id: str
    text: str


Event: TypeAlias = Entry | Delta | Restart | Progress

_Stored: TypeAlias = (
    Annotated[Question, BeforeValidator(with_trust)]
    | Annotated[Result, BeforeValidator(with_status)]
    | _OtherEntry
    | Summary
)
_ENTRIES: TypeAdapter[list[Entry]] = TypeAdapter(list[Annotated[_Stored, Field(discriminator="kind")]])


def dumps(entries: Iterable[Entry]) -> str:
    return _ENTRIES.dump_json(list(entries)).decode()


def loads(text: str | bytes) -> list[Entry]:
    return _ENTRIES.validate_json(text)


@dataclass(slots=True)
class Step:
    """A reply, and what became of its calls."""

    reply: Reply
    # All but the remarks are kept by the call's id.
    asked: dict[str, ApprovalNeeded] = field(default_factory=dict)
    verdicts: dict[str, bool] = field(default_factory=dict)
    started: set[str] = field(default_factory=set)
    results: dict[str, Result] = field(default_factory=dict)
    questions: dict[str, AnswerNeeded] = field(default_factory=dict)  # that its calls put to the asker
    remarks: list[Remark] = field(default_factory=list)  # that followed it
    forms: dict[str, FormNeeded] = field(default_factory=dict)  # the latest of each call
    resumed: set[str] = field(default_factory=set)  # the calls that have started again since that form

    def stands_at_a_form(self, call: Call) -> bool:
        """Whether the call has begun, and has done nothing since it asked for a form."""
        return call.id in self.forms and call.id not in self.resumed and call.id not in self.results

    @property
    def successes(self) -> list[tuple[Call, Result]]:
        """The calls that succeeded, each with its result, in the order of the reply."""
        settled = ((call, self.results.get(call.id)) for call in self.reply.calls)
        return [(call, result) for call, result in settled if result and not result.failed]

    @property
    def held_call_ids(self) -> list[str]:
        """The calls that only outside text made wait."""
        return [call_id for call_id, need in self.asked.items() if need.held and not need.again]


@dataclass(slots=True)
class Turn:
    """A question, and all that followed from it."""

    question: Question
    steps: list[Step] = field(default_factory=list)
    wrap_up: WrapUp | None = None
    halt: Halt | None = None
    continued_at: int = 0  # the number of steps before the latest CONTINUE or remark, or carried over
    early_remarks: list[Remark] = field(default_factory=list)  # before the first step
    allowed: set[str] = field(default_factory=set)  # the tools whose calls wait for no more verdicts
    allowed_if_held: set[str] = field(default_factory=set)  # the tools that outside text no longer holds
    may_repeat: set[str] = field(default_factory=set)  # the tools whose calls may run again unasked
    added: list[Entry] = field(default_factory=list, compare=False, repr=False)  # all after the question

    def add(self, entry: Entry) -> None:
        """Take in the transcript's next entry."""
        if isinstance(entry, Summary):  # it stands between turns
            return
        self.added.append(entry)
        match entry:
            case Reply():
                self.steps.append(Step(entry))
                if entry.carried:
                    self.continued_at = len(self.steps)
            case Remark():
                remarks = self.steps[-1].remarks if self.steps else self.early_remarks
                remarks.append(entry)
                if not self.halt or self._halted_at_limit:
                    self._go_on()
            case WrapUp(lifted=True):
                if self.may_continue:
                    self._go_on()
            case WrapUp():
                self.wrap_up = entry
            case Halt():
                self.halt = entry
            case Revocation():
                self.allowed.clear()
                self.allowed_if_held.clear()
                self.may_repeat.clear()
            case _ if not self.steps:
                pass  # it concerns a call of an earlier turn, which this question closed
            case ApprovalNeeded():
                self.steps[-1].asked[entry.call_id] = entry
            case Verdict() if entry.call_id in self.steps[-1].asked:
                self._decide(entry, self.steps[-1])
            case AnswerNeeded():
                self.steps[-1].questions[entry.call_id] = entry
            case FormNeeded():
                self.steps[-1].forms[entry.call_id] = entry
                self.steps[-1].resumed.discard(entry.call_id)
            case FormFilled() if entry.call_id in self.steps[-1].forms:
                asked = self.steps[-1].forms
                asked[entry.call_id] = replace(asked[entry.call_id], draft=entry.draft)
            case Started():
                self.steps[-1].started.add(entry.call_id)
                if entry.call_id in self.steps[-1].forms:
                    self.steps[-1].resumed.add(entry.call_id)
            case Result():
                self.steps[-1].results[entry.call_id] = entry

    def _go_on(self) -> None:
        self.wrap_up = None
        self.halt = None
        self.continued_at = len(self.steps)

    @property
    def _halted_at_limit(self) -> bool:
        """Whether it halted because the model gave no answer when a limit called for one."""
        return bool(self.halt and self.wrap_up and self.halt.reason == self.wrap_up.reason)

    def _decide(self, verdict: Verdict, step: Step) -> None:
        """Record the verdict for its call, and for the other waiting calls that it covers."""
        if verdict.call_id in step.verdicts:
            return
        covered = [verdict.call_id]
        if not verdict.approved and verdict.call_id in step.held_call_ids:
            covered += step.held_call_ids
        elif verdict.approved and verdict.rest_of_turn:
            self._allow(verdict, step)
            for call in step.reply.calls:
                if call.id in step.asked and self.allows(call, step.asked[call.id]):
                    covered.append(call.id)
        for call_id in covered:
            step.verdicts.setdefault(call_id, verdict.approved)

    def _allow(self, verdict: Verdict, step: Step) -> None:
        tools = {call.tool for call in step.reply.calls if call.id == verdict.call_id}
        if step.asked[verdict.call_id].again:
            self.may_repeat |= tools
        if verdict.only_held:
            self.allowed_if_held |= tools
        else:
            self.allowed |= tools

    def allows(self, call: Call, need: ApprovalNeeded) -> bool:
        """Whether a verdict for the rest of the turn spares the call this wait."""
        if need.again:
            return call.tool in self.may_repeat
        return call.tool in self.allowed or (need.held and call.tool in self.allowed_if_held)

    @property
    def remarks(self) -> list[Remark]:
        return [*self.early_remarks, *(remark for step in self.steps for remark in step.remarks)]

    @property
    def latest_steps(self) -> list[Step]:
        """The steps that count toward the limit."""
        return self.steps[self.continued_at :]

    @property
    def may_continue(self) -> bool:
        """Whether it ended at the step or time limit, so that CONTINUE would open it again."""
        if not self.wrap_up or self.wrap_up.reason == "repeating":
            return False
        return self._halted_at_limit if self.halt else self.ended

    @property
    def answer(self) -> Reply | None:
        """The closing reply. `agent.answers.whole` adds what was written before a last call."""
        reply = self.steps[-1].reply if self.latest_steps else None
        return reply if reply and not reply.calls and not reply.problem else None

    @property
    def succeeded(self) -> bool:
        """Whether it has an answer that no limit forced."""
        return self.answer is not None and not self.halt and not self.wrap_up

    @property
    def ended(self) -> bool:
        return self.halt is not None or self.answer is not None

    @property
    def all_calls_failed(self) -> bool:
        """Whether the model tried tools and got nothing. A call that a person denied is no failure."""
        results = [result for step in self.steps for result in step.results.values()]
        tried = [result for result in results if result.status != "denied"]
        return bool(tried) and all(result.failed for result in tried)

    @property
    def tool_steps(self) -> list[Step]:
        return [step for step in self.steps if step.reply.calls]

    @property
    def open_calls(self) -> list[Call]:
        """The calls of the last reply that have no result yet."""
        if self.halt or not self.steps:
            return []
        return [call for call in self.steps[-1].reply.calls if call.id not in self.steps[-1].results]

    @property
    def awaiting_verdict(self) -> list[Call]:
        if not self.steps:
            return []
        step = self.steps[-1]
        return [call for call in self.open_calls if call.id in step.asked and call.id not in step.verdicts]

    @property
    def waits(self) -> list[Wait]:
        """What a person has yet to settle, in the order of the calls."""
        waits: list[Wait] = []
        for call in self.open_calls:
            step = self.steps[-1]
            if call.id in step.questions:
                waits.append(step.questions[call.id])
            elif call.id in step.forms and not step.forms[call.id].draft.outcome:
                waits.append(step.forms[call.id])
            elif call.id in step.asked and call.id not in step.verdicts:
                waits.append(step.asked[call.id])
        return waits

    @property
    def waiting_ids(self) -> set[str]:
        """The calls that cannot run now. Those with forms go on together, as one may block another."""
        waits = self.waits
        waiting = {wait.call_id for wait in waits}
        if any(isinstance(wait, FormNeeded) for wait in waits):
            waiting |= {call.id for call in self.open_calls if call.id in self.steps[-1].forms}
        return waiting

    @property
    def suspended_keys(self) -> tuple[str, ...]:
        """The keys in `agent.tools.suspended` of the calls that have asked for forms."""
        keys = (need.form.suspended for step in self.steps for need in step.forms.values())
        return tuple(filter(None, keys))

    @property
    def paused(self) -> bool:
        """Whether nothing can happen until someone gives a verdict or an answer."""
        return 0 < len(self.waiting_ids) == len(self.open_calls)


def entries_of(turn: Turn) -> list[Entry]:
    """A copy of the turn that cost nothing. Appended, it takes the turn's place if its question has an id."""
    copies = (replace(entry, usage=Usage()) if isinstance(entry, Reply) else entry for entry in turn.added)
    # A retry replaces the turn before it, which for the copy may be someone else's.
    return [replace(turn.question, retry=False), *copies]


def findings(turn: Turn, limit: int = 300) -> str:
    """What the turn's tools found, a line for each call that worked. `limit` clips each result."""
    lines = []
    for step in turn.steps:
        for call, result in step.successes:
            given = ", ".join(map(str, call.arguments.values()))
            lines.append(f"{call.tool}({_one_line(given, 80)}): {_one_line(result.text, limit)}")
    return "\n".join(lines)


def _one_line(text: str, limit: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else f"{text[:limit]}…"


def turns(entries: Iterable[Entry]) -> list[Turn]:
    """Entries before the first question belong to no turn, so any tail of a transcript can be read."""
    found: list[Turn] = []
    for entry in entries:
        if isinstance(entry, Question):
            found.append(Turn(entry))
        elif found:
            found[-1].add(entry)
    return found


def unreplaced(found: Sequence[Turn]) -> list[Turn]:
    """The turns, without those whose place a later one took."""
    latest = {turn.question.id: turn for turn in found}
    kept = []
    for turn, following in zip(found, [*found[1:], None], strict=False):
        retried = following and following.question.retry
        superseded = turn.question.id and latest[turn.question.id] is not turn
        if not retried and not superseded:
            kept.append(turn)
    return kept


def last_opening(entries: Sequence[Entry]) -> int:
    """The index of the last question."""
    for index in reversed(range(len(entries))):
        if isinstance(entries[index], Question):
            return index
    raise ValueError("The transcript holds no question.")


def last_turn(entries: Sequence[Entry]) -> Turn:
    return turns(entries[last_opening(entries) :])[0]

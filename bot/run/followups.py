"""What a run makes of all that its asker sends after the question: remarks, edits and allowances. Pure."""

from collections.abc import Iterable
from itertools import islice, takewhile

from agent.results import overtaken
from agent.transcript import Entry, Remark, Turn, Usage, Verdict
from bot.jobs import Ask
from bot.policy.access import Caller
from bot.policy.quota import Account
from bot.run.state import Reading, Run
from bot.store.questions import Behind
from bot.view.post import clip

MAX_REMARKS = 10  # in a turn, as each renews its steps. Further ones are questions of their own
SIGN = "↪️ "


def verdicts(run: Run, turn: Turn) -> list[Entry]:
    """For the calls that someone has allowed beforehand."""
    allowed: list[Entry] = []
    for call in turn.awaiting_verdict:
        need = turn.steps[-1].asked[call.id]
        if call.tool in run.allowed and not need.again and (run.allowed[call.tool] or need.held):
            allowed.append(Verdict(call.id, True))
    return allowed


def edit_due(run: Run, turn: Turn, behind: Behind) -> str:
    """The job that asks anew, if the run can be cut for it. A call that has an effect must end first."""
    if run.outcome or any(call.id in turn.steps[-1].started for call in turn.open_calls):
        return ""
    # Until its first step, the run itself takes in a further part.
    return next((job for job, ask in behind.amendments(run.ask).items() if turn.steps or not ask.series), "")


def remarks_due(run: Run, turn: Turn, behind: Behind) -> dict[str, Ask]:
    """In their order. One that turned out to have further parts is a question, and so are those after it."""
    taken = run.ask.remarks  # since `behind` was read, perhaps
    waiting = ((job, ask) for job, ask in behind.remarks(run.question).items() if ask.message_id not in taken)
    plain = takewhile(lambda item: not behind.parts(item[1]), waiting)
    return dict(islice(plain, max(0, MAX_REMARKS - len(turn.remarks))))


def asker_wrote(run: Run, behind: Behind) -> bool:
    """Whether a remark or an edit waits that the model has not read."""
    return bool(behind.remarks(run.question) or behind.amendments(run.ask))


def may_take(run: Run, turn: Turn) -> bool:
    return not isinstance(run.phase, Reading) and (turn.paused or not turn.open_calls)


def entries_for(remark: Ask, turn: Turn) -> list[Entry]:
    """Nobody is asked about calls that the model made without knowing of it. It may make them again."""
    return [*map(overtaken, turn.open_calls), Remark(remark.own_words.strip())]


def heading(old: str, waiting: Iterable[Ask] = ()) -> str:
    """With a line for each remark that waits for the next step. The card shows those that are taken."""
    rest = [line for line in old.splitlines() if not line.startswith(SIGN)]
    return "\n".join([*rest, *(f"{SIGN}{clip(ask.own_words, 60)} …" for ask in waiting)])


def as_questions(caller: Caller, count: int) -> dict[str, int]:
    return Account(caller).amounts(caller.options.model, Usage(), questions=count)

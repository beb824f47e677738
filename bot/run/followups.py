"""What a run makes of the remarks and edits that wait behind it in its lane. Pure."""

from agent.transcript import Turn
from bot import intents
from bot.ask import Ask
from bot.run.state import Reading, Run
from bot.store.questions import Behind

MAX_REMARKS = 10  # in a turn, as each renews its steps. Further ones are questions of their own


def asker_wrote(run: Run, behind: Behind) -> bool:
    """Whether a remark or an edit waits that the model has not read."""
    return bool(behind.remarks(run.question) or behind.amendments(run.ask))


def edit_due(run: Run, turn: Turn, behind: Behind) -> str:
    """The job that asks anew, if the run can be cut for it. A call that has an effect must end first."""
    if run.outcome or any(call.id in turn.steps[-1].started for call in turn.open_calls):
        return ""
    for job, ask in behind.amendments(run.ask).items():
        # Until its first step, the run itself takes in a further part.
        if turn.steps or not (isinstance(ask.intent, intents.Part) and ask.intent.series):
            return job
    return ""


def remarks_due(run: Run, turn: Turn, behind: Behind) -> dict[str, Ask]:
    """In their order. One that turned out to have further parts is a question, and so are those after it."""
    due: dict[str, Ask] = {}
    for job, ask in behind.remarks(run.question).items():
        if ask.message_id in run.ask.remarks:  # it was taken after `behind` was read
            continue
        if behind.parts(ask) or len(turn.remarks) + len(due) >= MAX_REMARKS:
            break
        due[job] = ask
    return due


def may_take(run: Run, turn: Turn) -> bool:
    """Whether a remark can join the turn now."""
    return not isinstance(run.phase, Reading) and (turn.paused or not turn.open_calls)

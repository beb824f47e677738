"""Asking a question anew, because a message of it was edited or more of it came too late for its run."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from agent.edits import carried_over
from agent.transcript import Entry, Question, Remark, turns
from bot.chat import MessageRef
from bot.delivery import outbox
from bot.jobs import Ask
from bot.run.state import Done, Run
from bot.store import conversations, questions
from bot.store.database import Database
from bot.store.ops import Write
from bot.view.post import Post


def question_of(ask: Ask, name: str) -> Question:
    question = Question(ask.text, "" if ask.place.private else ask.author.name, dictated=ask.scheduled)
    question = replace(question, quoted=ask.quoted)
    return replace(question, typed=ask.typed, trust=ask.trust, author_id=ask.author.id, id=name)


@dataclass(frozen=True)
class Old:
    """The question as it last stood."""

    ask: Ask
    run: Run | None  # none if it was only ever refused
    notice: MessageRef | None  # holds no answer: its refusal, or the card of a run that gave way

    def revised(self, edit: Ask) -> Ask:
        """An edit of a remark leaves the question's own words."""
        parts = tuple(part for part in edit.parts if part.message_id not in self.ask.remarks)
        whole = self.ask.joined([replace(edit, pieces=parts)] if parts else [])
        ask = replace(edit, text=whole.text, typed=whole.typed, trust=whole.trust, pieces=whole.parts)
        return replace(ask, attachments=whole.attachments, remarks=self.ask.remarks, quoted=whole.quoted)

    async def entries(self, database: Database, edit: Ask, transcript: list[Entry]) -> list[Entry]:
        """The new turn, which takes the old one's place and knows what that did."""
        if not self.run:
            return [question_of(self.revised(edit), edit.run)]
        name = self.run.question
        turn = next((turn for turn in reversed(turns(transcript)) if turn.question.id == name), None)
        turn = turn or await conversations.find_turn(database, edit.place, name)
        said = {p.message_id: (p.text if p.typed is None else p.typed).strip() for p in edit.parts}
        remarks = zip(self.ask.remarks, turn.remarks, strict=False)
        return [
            question_of(self.revised(edit), name),
            *(entry for entry in carried_over(turn) if not isinstance(entry, Remark)),
            *(Remark(said.get(message, remark.text)) for message, remark in remarks),
        ]

    @property
    def shown(self) -> list[MessageRef]:
        pages = (self.run.pages or (self.run.card,)) if self.run else ()
        return [*dict.fromkeys(filter(None, [*pages, self.notice]))]

    def card(self, edit: Ask) -> MessageRef | None:
        """A further message stands below the old answer, so the new one goes below that."""
        return next(iter(self.shown), None) if edit.edits == edit.message_id else self.notice

    def clearing(self, edit: Ask) -> list[Write]:
        gone = (Post(replaces=message) for message in self.shown if message != self.card(edit))
        posts = (outbox.post(edit.place, post, droppable=False) for post in gone)
        return [*posts, questions.unhold(edit.place, self.ask.run)]


def of(edit: Ask, runs: Iterable[Run], refused: Ask | None) -> Old | None:
    run = next((run for run in runs if run.question and edit.amends(run.ask)), None)
    if refused and edit.amends(refused):
        return Old(refused, run, refused.refusal)
    return Old(run.ask, run, run.card if run.phase == Done(gave_way=True) else None) if run else None

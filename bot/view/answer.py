"""The posts that end a run in a chat: one rich message, a few pages, or a beginning and a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agent import answers
from agent.transcript import Turn
from bot.chat import MessageRef
from bot.language import t
from bot.markdown.plain import render
from bot.markdown.text import MAX_UNITS, Text, split
from bot.view import card
from bot.view.post import Keyboard, Post, TextFile

MAX_PAGES = 5
# Markup is not shown, so an answer's source may be longer than its pages. One beyond this goes as a file.
MAX_SOURCE_CHARS = 2 * MAX_PAGES * MAX_UNITS
BEGINNING_CHARS = 2400  # leaves space for the steps


@dataclass(frozen=True, slots=True)
class Ending:
    turn: Turn
    appearance: card.Appearance
    seconds: float
    notify: bool  # the answer is a new message, and the card keeps the steps
    replaces: MessageRef | None
    question: int
    buttons: Keyboard

    def posts(self) -> list[Post]:
        source = answers.whole(self.turn)
        plain = self._plain()
        if not (self.appearance.rich and self.turn.answer) or len(source) > MAX_SOURCE_CHARS:
            return plain
        from bot.markdown.rich import render_rich

        above, below = card.frame(self.turn, self.appearance, self.seconds, self.notify)
        rich = render_rich(source, above, below)
        if not rich:
            return plain
        steps = plain[: self._answer_starts]
        pages = plain[self._answer_starts :]
        return [*steps, replace(pages[0], rich=rich, buttons=self.buttons, instead=lambda _: pages)]

    @property
    def _answer_starts(self) -> int:
        """The index of the answer's first page. A page of steps comes before it if the card keeps those."""
        return 1 if self.notify else 0

    def _plain(self) -> list[Post]:
        source = "" if self.turn.paused else answers.whole(self.turn)
        if len(source) <= MAX_SOURCE_CHARS:
            pages = self._pages()
            if not source or len(pages) - self._answer_starts <= MAX_PAGES:
                return self._as_posts(pages)
        return self._beginning_and_file(source)

    def _beginning_and_file(self, source: str) -> list[Post]:
        cut = source.rfind("\n", BEGINNING_CHARS // 2, BEGINNING_CHARS)
        start = split(render(source[: cut if cut > 0 else BEGINNING_CHARS]))[:1]
        note = Text.styled(t("… The whole answer is in the file."), "italic")
        file = Post(file=TextFile("answer.md", source), instead=self._without_a_file)
        beginning = self._pages(Text.join("\n\n", [*start, note]))
        return [*self._as_posts(beginning), file]

    def _without_a_file(self, beginning: MessageRef | None) -> list[Post]:
        """Returns all the pages, for a chat that refuses the file. The first replaces the beginning."""
        pages = self._pages()[self._answer_starts :]
        return replace(self, notify=False, replaces=beginning)._as_posts(pages)

    def _pages(self, answer: Text | None = None) -> list[Text]:
        return card.pages(self.turn, self.appearance, self.seconds, self.notify, answer)

    def _as_posts(self, pages: Sequence[Text]) -> list[Post]:
        first, *rest = pages
        posts = [Post(first, replaces=self.replaces, only_replace=self.notify, reply_to=self.question)]
        for index, page in enumerate(rest, 1):
            reply_to = self.question if index == self._answer_starts else 0
            posts.append(Post(page, reply_to=reply_to))
        posts[-1] = replace(posts[-1], buttons=self.buttons)
        return posts

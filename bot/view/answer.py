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
# Markup and addresses are not shown, so a source may be longer than its pages. Beyond this, none is counted.
MAX_SOURCE_CHARS = 2 * MAX_PAGES * MAX_UNITS
BEGINNING_CHARS = 2400  # leaves room for the steps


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
        source, plain = answers.whole(self.turn), self._plain()
        if not (self.appearance.rich and self.turn.answer) or len(source) > MAX_SOURCE_CHARS:
            return plain
        from bot.markdown.rich import render_rich

        if not (
            rich := render_rich(source, *card.frame(self.turn, self.appearance, self.seconds, self.notify))
        ):
            return plain
        steps, pages = plain[: self.notify], plain[self.notify :]
        return [*steps, replace(pages[0], rich=rich, buttons=self.buttons, instead=lambda _: pages)]

    def _plain(self) -> list[Post]:
        source = "" if self.turn.paused else answers.whole(self.turn)
        if len(source) <= MAX_SOURCE_CHARS:
            pages = self._pages()
            if not source or len(pages) - self.notify <= MAX_PAGES:
                return self._as_posts(pages)
        cut = source.rfind("\n", BEGINNING_CHARS // 2, BEGINNING_CHARS)
        start = split(render(source[: cut if cut > 0 else BEGINNING_CHARS]))[:1]
        note = Text.styled(t("… The whole answer is in the file."), "italic")
        file = Post(file=TextFile("answer.md", source), instead=self._without_a_file)
        return [*self._as_posts(self._pages(Text.join("\n\n", [*start, note]))), file]

    def _without_a_file(self, beginning: MessageRef | None) -> list[Post]:
        """All the pages after all, from the beginning's place on."""
        return replace(self, notify=False, replaces=beginning)._as_posts(self._pages()[self.notify :])

    def _pages(self, answer: Text | None = None) -> list[Text]:
        return card.pages(self.turn, self.appearance, self.seconds, self.notify, answer)

    def _as_posts(self, pages: Sequence[Text]) -> list[Post]:
        first, *rest = pages
        posts = [Post(first, replaces=self.replaces, only_replace=self.notify, reply_to=self.question)]
        posts += [Post(page, reply_to=self.question * (self.notify and page is rest[0])) for page in rest]
        return [*posts[:-1], replace(posts[-1], buttons=self.buttons)]

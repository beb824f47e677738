"""A scrubber that learns of secrets as they appear."""

from collections.abc import Callable, Iterable

from agent.secrets.scrubber import Scrubber

MAX_TOKENS = 200  # each refresh brings new ones, and the old ones expire


class Secrets(Scrubber):
    def __init__(self, on_change: Callable[[frozenset[str]], None]) -> None:
        super().__init__(())
        self._lasting, self._tokens, self._on_change = set[str](), list[str](), on_change

    def add(self, secrets: Iterable[str]) -> None:
        self._lasting.update(secrets)
        self._rebuild()

    def add_tokens(self, tokens: Iterable[str]) -> None:
        seen = list(dict.fromkeys(tokens))
        known = set(self._tokens).issuperset(seen)
        self._tokens = [*(token for token in self._tokens if token not in seen), *seen][-MAX_TOKENS:]
        if not known:
            self._rebuild()

    def _rebuild(self) -> None:
        super().__init__([*self._lasting, *self._tokens])
        self._on_change(self.secrets)

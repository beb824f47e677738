"""What a history of format 1 or 2 lacks. Its entries keep their places, since other keys point at them."""

import json
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from bot.store.migrations.rewriter import Record, Rewriter, dumped, skipping_damage
from bot.store.ops import Words

GIVEN = "old-"  # starts each id that the migration gives
ENTRIES_AT_ONCE = 500
BYTES_AT_ONCE = 250_000
FILE_LABEL = re.compile(r"""^\[File ('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""", re.MULTILINE)


@dataclass
class History:
    """One conversation's. `give_ids` fills in what the rest of the migration needs to know of it."""

    rewriter: Rewriter
    conversation: str
    openings: dict[str, int] = field(default_factory=dict)  # by question, where its latest turn starts
    last_given_id: str = ""
    uploaders: dict[str, str] = field(default_factory=dict)  # their names, by the repr of a file's name
    _tries: dict[int, Record] = field(default_factory=dict)  # the questions with that id, by index

    async def give_ids(self) -> None:
        """Format 1 had no ids. There, a question with the flag `retry` took the place of the one before."""
        async for index, stored in self._entries(0):
            if '"question"' not in stored:  # most entries need not be parsed
                continue
            with skipping_damage(f"history:{self.conversation}"):
                entry = json.loads(stored)
                if entry["kind"] == "question":
                    await self.rewriter.write(*self._identify(index, entry))

    def _identify(self, index: int, question: Record) -> list[Words]:
        name = question.get("id", "")
        is_retry = question.get("retry", False)
        changed = {index: question} if is_retry or not name else {}
        if not name and is_retry:
            name = self.last_given_id
        if not name:
            name = f"{GIVEN}{self.conversation}-{index}"
        if name.startswith(GIVEN):
            self._note_try(index, question, name)
        else:
            if is_retry:  # format 2 asked a question of format 1 again, and gave only the new try an id
                changed |= self._tries
            self._tries = {}
        self.openings[name] = index
        if not question.get("author_id"):
            self.uploaders |= dict.fromkeys(FILE_LABEL.findall(question["text"]), question["author"])
        return [self._set(at, {**old, "id": name, "retry": False}) for at, old in changed.items()]

    def _note_try(self, index: int, question: Record, name: str) -> None:
        if name != self.last_given_id:
            self._tries = {}
        self.last_given_id = name
        self._tries[index] = question

    async def amend_turn(self, question: str, allowed: dict[str, bool]) -> list[Words]:
        """Gives the writes that a turn needs if it goes on or is asked again.

        Format 1 did not note which calls may have had an effect, but it marked their start. Format 2 kept in
        the run what was `allowed` for the rest of it: each tool, with False if only its held calls were.
        """
        writes = []
        tools: dict[str, str] = {}  # of the present step, by call
        started: set[str] = set()
        approvals: dict[str, tuple[int, Record]] = {}  # the last of each tool
        async for index, stored in self._entries(self.openings[question] + 1):
            entry = json.loads(stored)
            match entry["kind"]:
                case "question":
                    break
                case "reply":
                    tools = {call["id"]: call["tool"] for call in entry["calls"]}
                    started = set()
                case "started":
                    started.add(entry["call_id"])
                case "result" if entry["call_id"] in started and "writes" not in entry:
                    writes.append(self._set(index, {**entry, "writes": None}))
                case "verdict" if entry["approved"] and entry["call_id"] in tools:
                    approvals[tools[entry["call_id"]]] = (index, entry)
        for tool in allowed.keys() & approvals.keys():
            index, verdict = approvals[tool]
            writes.append(self._set(index, {**verdict, "rest_of_turn": True, "only_held": not allowed[tool]}))
        return writes

    async def _entries(self, position: int) -> AsyncIterator[tuple[int, str]]:
        while True:
            piece, length = await self.rewriter.read(
                "history_piece", self.conversation, position, ENTRIES_AT_ONCE, BYTES_AT_ONCE
            )
            for numbered in enumerate(piece, position):
                yield numbered
            position += len(piece)
            if position >= length:
                return

    def _set(self, index: int, entry: Record) -> Words:
        return ("LSET", f"history:{self.conversation}", index, dumped(entry))

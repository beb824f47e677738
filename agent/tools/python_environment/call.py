"""The start and the end of one call, in that call's own process."""

import sys
from pathlib import Path
from typing import Any

from agent.tools.python_environment import pdf_fonts
from agent.tools.python_environment.figures import Figures
from agent.tools.python_environment.functions import Ask, Functions
from agent.tools.python_environment.stubs import Stubs
from agent.tools.python_paths import OUTBOX, WORK_FOLDER, is_sent

MAX_LISTED = 10


class _Call:
    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self._folder = Path.cwd()
        self._outbox: dict[str, bytes] = {}
        setup = ask({"do": "start"})
        (self._folder / WORK_FOLDER).mkdir(exist_ok=True)
        self._stubs = Stubs(self._folder, setup["stubs"], lambda path: ask({"do": "read", "name": path}))
        sys.addaudithook(self._stubs.on_audit)
        self._figures = Figures(self._is_sent, self._outbox.__setitem__)
        self._figures.install()
        functions = Functions(ask, self._outbox.__setitem__)
        self.globals = {name: getattr(functions, name) for name in setup["functions"]}

    def finish(self, failed: bool) -> None:
        written = self._stubs.close()
        notes = _advice_for(getattr(sys, "last_value", None)) if failed else self._notes()
        if self._outbox:
            outbox = self._folder / OUTBOX
            outbox.mkdir(exist_ok=True)
            for name, data in self._outbox.items():
                (outbox / name).write_bytes(data)
        self._ask({"do": "finish", "written": written, "notes": notes})

    def _is_sent(self, path: Path) -> bool:
        return path.is_relative_to(self._folder) and is_sent(str(path.relative_to(self._folder)))

    def _notes(self) -> list[str]:
        notes = []
        if self._figures.forgotten():
            notes.append("A figure was neither shown nor saved, so it was not sent. Use plt.show().")
        if pdf_fonts.replaced:
            names = ", ".join(list(pdf_fonts.replaced)[:MAX_LISTED])
            notes.append(f"In the PDF, DejaVu Sans and Noto Sans CJK stand in for: {names}.")
        if pdf_fonts.lacking:
            signs = "".join(pdf_fonts.lacking)[:MAX_LISTED]
            notes.append(
                f"No font here has {signs}, so the PDF shows boxes. Leave them out, or tell the user."
            )
        return notes


def _advice_for(error: BaseException | None) -> list[str]:
    if isinstance(error, ModuleNotFoundError):
        return ["Nothing can be installed. Use the libraries that the tool's description lists."]
    if isinstance(error, OSError):
        return ["Only the current folder can be used: os.listdir() shows it. No program or network can."]
    if isinstance(error, NameError):
        return ["Each call starts afresh. Only files last."]
    return []


_calls: list[_Call] = []  # a process has one


def start(ask: Ask) -> dict[str, Any]:
    _calls.append(_Call(ask))
    return _calls[0].globals


def finish(failed: bool) -> None:
    _calls[0].finish(failed)

"""Makes plt.show() send the figures, unless the code has saved them as files that are sent anyway."""

import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from agent.writers.charts.process import file_stem

DPI = 150

_savefig = Figure.savefig


class Figures:
    def __init__(self, is_sent: Callable[[Path], bool], send: Callable[[str, bytes], None]) -> None:
        self._is_sent = is_sent
        self._send = send
        self._names: set[str] = set()
        self._used: set[Figure] = set()  # saved anywhere, or shown
        self._files: list[tuple[Path, set[Artist]]] = []  # with what each one shows
        self._shown: list[set[Artist]] = []

    def install(self) -> None:
        def savefig(figure: Figure, fname: Any, **options: Any) -> None:
            _savefig(figure, fname, **options)
            self._note_saved(figure, fname)

        def show_one(figure: Figure, warn: bool = True) -> None:
            self._show(figure)

        def show_all(*_: Any, **__: Any) -> None:
            for figure in _open_figures():
                self._show(figure)
            plt.close("all")

        Figure.savefig = savefig  # type: ignore[assignment]
        Figure.show = show_one  # type: ignore[assignment]
        plt.show = show_all

    def forgotten(self) -> bool:
        """Whether a figure was drawn, and then neither shown nor saved."""
        return any(figure.axes and figure not in self._used for figure in _open_figures())

    def _note_saved(self, figure: Figure, target: Any) -> None:
        self._used.add(figure)
        name = target if isinstance(target, str | os.PathLike) else getattr(target, "name", None)
        if isinstance(name, str | os.PathLike):
            path = Path(name).absolute()
            self._files.append((path if path.suffix else path.with_suffix(".png"), _content(figure)))

    def _show(self, figure: Figure) -> None:
        self._used.add(figure)
        content = _content(figure)
        saved = [held for path, held in self._files if path.exists() and self._is_sent(path)]
        if any(content <= held for held in [set(), *saved, *self._shown]):
            return
        self._shown.append(content)
        picture = io.BytesIO()
        _savefig(figure, picture, format="png", dpi=DPI, bbox_inches="tight")
        self._send(self._name_for(figure), picture.getvalue())

    def _name_for(self, figure: Figure) -> str:
        titles = [figure.get_suptitle(), *(axes.get_title() for axes in figure.axes)]
        stem = file_stem(next(filter(None, titles), ""))
        name = f"{stem}.png"
        number = 1
        while name in self._names:
            number += 1
            name = f"{stem}-{number}.png"
        self._names.add(name)
        return name


def _open_figures() -> list[Figure]:
    return [plt.figure(number) for number in plt.get_fignums()]


def _content(figure: Figure) -> set[Artist]:
    """What is drawn on a figure. Code may clear one that it has saved, and draw on it again."""
    on_axes = {artist for axes in figure.axes for artist in axes.get_children()}
    return (on_axes | set(figure.get_children())) - {figure.patch}

"""rows(), send_file() and draw_chart(), which ask the tool outside the sandbox to do the work."""

import datetime
import decimal
import io
import json
import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd  # type: ignore[import-untyped]

Ask = Callable[[dict[str, Any]], Any]


class Functions:
    def __init__(self, ask: Ask, send: Callable[[str, bytes], None]) -> None:
        self._ask = ask
        self._send = send

    def rows(self, name: str = "", sheet: str = "", raw: bool = False) -> list[Any]:
        table: list[Any] = json.loads(self._call("rows", name=str(name), sheet=str(sheet), raw=bool(raw)))
        if raw:
            return table
        columns, *body = table
        return [dict(zip(columns, row, strict=False)) for row in body]

    def send_file(self, name: str, content: Any = None) -> None:
        """Sends content in the format of the name, or bytes, or a file that is in the folder."""
        file_name = Path(name).name
        content = _unwrapped(Path(name) if content is None else content, Path(name))
        if isinstance(content, bytes | bytearray):
            self._send(file_name, bytes(content))
        elif isinstance(content, Iterable | numbers.Number):
            self._call("send_file", name=str(name), values=_as_json(content))
        else:
            raise TypeError(f"send_file cannot write a {type(content).__name__}. Save it in the folder.")

    def draw_chart(
        self,
        kind: str,
        labels: Any,
        series: Any,
        title: str = "",
        xlabel: str = "",
        ylabel: str = "",
        stacked: bool = False,
    ) -> None:
        if stacked:
            kind = f"stacked {kind}"
        if isinstance(series, pd.DataFrame):
            series = series.to_dict("list")
        self._call("draw_chart", values=_as_json([kind, labels, series, title, xlabel, ylabel]))

    def _call(self, function: str, **arguments: Any) -> Any:
        try:
            return self._ask({"do": function, **arguments})
        except RuntimeError as error:
            raise ValueError(str(error)) from None


def _unwrapped(content: Any, name: Path) -> Any:
    """Gives what a path, a stream or a library's document holds. Any other content stays as it is."""
    if isinstance(content, os.PathLike) or (isinstance(content, str) and _is_a_path_for(name, content)):
        return Path(content).read_bytes()
    if isinstance(content, io.BytesIO | io.StringIO):
        return content.getvalue()
    if isinstance(content, io.IOBase):
        return content.read()
    if isinstance(content, pd.Series):
        return content.to_frame(content.name or "value")
    save = getattr(type(content), "savefig", None) or getattr(type(content), "save", None)
    if not save:
        return content
    with TemporaryDirectory() as folder:
        file = Path(folder, name.name)
        save(content, str(file))
        return file.read_bytes()


def _is_a_path_for(name: Path, text: str) -> bool:
    # Unlike Path.is_file, isfile takes a text of any length.
    return text == str(name) or (text.endswith(name.suffix) and os.path.isfile(text))  # noqa: PTH113


def _as_json(value: Any) -> str:
    return json.dumps(_plain(value), ensure_ascii=False)


def _plain(value: Any) -> Any:
    """Turns the values of Python, numpy and pandas into those of JSON."""
    if isinstance(value, str | int | float | None):
        return value
    if value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, pd.DataFrame):
        has_labels = any(value.index.names) or not pd.api.types.is_integer_dtype(value.index)
        return _plain((value.reset_index() if has_labels else value).to_dict("records"))
    if isinstance(value, np.datetime64):
        return _plain(pd.Timestamp(value))
    if isinstance(value, np.generic):
        return _plain(value.item())
    if isinstance(value, decimal.Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    if isinstance(value, pd.Timestamp) and value.time() == datetime.time():
        return str(value.date())  # pandas has no type for a date alone
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, Mapping):
        return {str(_plain(key)): _plain(inner) for key, inner in value.items()}
    return [_plain(item) for item in value] if isinstance(value, Iterable) else str(value)

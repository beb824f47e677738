"""Loads the libraries, and sets them up so that the usual code works without a screen or system fonts."""

import io
from importlib import import_module
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd  # type: ignore[import-untyped]

from agent.tools.python_environment import chart_fonts, form_fonts, pdf_fonts, picture_fonts, right_to_left

# scipy and seaborn are left out: they would double the server's start, and few calls use them.
PRELOADED = ("openpyxl", "xlsxwriter", "docx", "pptx", "pypdf", "reportlab.platypus")


def prepare() -> None:
    chart_fonts.install()
    pdf_fonts.install()
    picture_fonts.install()
    form_fonts.install()
    right_to_left.install()
    for name in PRELOADED:
        import_module(name)
    # pandas would hide the middle columns of a table, to fit a terminal.
    pd.set_option("display.max_columns", 50, "display.width", 200)
    _read_sheets_with_calamine()
    _warm_up()


def _read_sheets_with_calamine() -> None:
    """pandas would want odfpy for .ods, which has no wheel. Code often names that engine, too."""
    pd.set_option("io.excel.ods.reader", "calamine", "io.excel.xlsb.reader", "calamine")
    open_book = pd.ExcelFile.__init__

    def open_with_calamine(book: Any, path_or_buffer: Any, engine: Any = None, **options: Any) -> None:
        open_book(book, path_or_buffer, "calamine" if engine in ("odf", "pyxlsb") else engine, **options)

    pd.ExcelFile.__init__ = open_with_calamine


def _warm_up() -> None:
    """Draws once, since matplotlib imports and measures much on its first figure."""
    pd.Series([1, 2]).plot().figure.savefig(io.BytesIO())
    plt.close("all")

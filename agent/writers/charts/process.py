"""A child process's way to a chart. matplotlib reads its environment as it is imported."""

import gc
import json
import os
import re
import sys
from base64 import b64encode
from contextlib import suppress
from importlib import import_module
from typing import Any, cast

from agent.writers.charts.fields import checked


def draw(fields_json: str, folder: str) -> tuple[str, str, str]:
    """A name, the PNG in base64, and what the model is told of it. `folder` is empty and writable."""
    chart = checked(*json.loads(fields_json))
    gc.disable()  # the process is brief, and collecting would take a tenth of its time
    # Without the machine's fonts and settings a chart is the same everywhere, and no cache need be kept.
    os.environ.update(
        MPLCONFIGDIR=folder, MATPLOTLIBRC=os.devnull, MPL_IGNORE_SYSTEM_FONTS="1", OPENBLAS_NUM_THREADS="1"
    )
    cast(dict[str, Any], sys.modules)["mpl_toolkits.mplot3d"] = None  # slow to import, and optional
    with suppress(ImportError):  # to list its PostScript fonts, which no PNG uses, takes a fifth of the time
        cast(Any, import_module("matplotlib._afm")).AFM = None
    from agent.writers.charts.drawing import as_png

    del os.environ["MPL_IGNORE_SYSTEM_FONTS"]  # or it would ignore the Chinese font too
    png, note = as_png(chart)
    stem = "-".join(re.findall(r"\w+", chart.title.lower()))[:40].strip("-") or "chart"
    return f"{stem}.png", b64encode(png).decode(), note

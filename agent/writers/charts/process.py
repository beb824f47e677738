"""Draws a chart in a child process. It sets the environment first, since matplotlib reads that on import."""

import gc
import json
import os
import re
from base64 import b64encode

from agent.writers.charts.fields import checked


def draw(fields_json: str, folder: str) -> tuple[str, str, str]:
    """Returns a file name, the PNG in base64, and what the model is told.

    `folder` must be empty and writable.
    """
    chart = checked(*json.loads(fields_json))
    gc.disable()  # the process is brief, and collecting would take a tenth of its time
    # Without the machine's fonts and settings a chart is the same everywhere, and no cache need be kept.
    os.environ.update(
        MPLCONFIGDIR=folder, MATPLOTLIBRC=os.devnull, MPL_IGNORE_SYSTEM_FONTS="1", OPENBLAS_NUM_THREADS="1"
    )
    from agent.writers.charts.drawing import as_png

    del os.environ["MPL_IGNORE_SYSTEM_FONTS"]  # or it would ignore the Chinese font too
    png, note = as_png(chart)
    title_words = re.findall(r"\w+", chart.title.lower())
    stem = "-".join(title_words)[:40].strip("-") or "chart"
    return f"{stem}.png", b64encode(png).decode(), note

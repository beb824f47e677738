"""Draws a chart in a child process."""

import gc
import json
import re
from base64 import b64encode

from agent.writers.charts.fields import checked
from agent.writers.charts.loading import load_matplotlib


def draw(fields_json: str) -> tuple[str, str, str]:
    """Returns a file name, the PNG in base64, and what the model is told."""
    chart = checked(*json.loads(fields_json))
    gc.disable()  # the process is brief, and collecting would take a tenth of its time
    load_matplotlib()
    from agent.writers.charts.drawing import as_png

    png, note = as_png(chart)
    return f"{file_stem(chart.title)}.png", b64encode(png).decode(), note


def file_stem(title: str) -> str:
    words = re.findall(r"\w+", title.lower())
    return "-".join(words)[:40].strip("-") or "chart"

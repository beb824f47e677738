"""The send_file and draw_chart tools. Code in run_python can call them as functions too."""

import json
import re
from base64 import b64decode
from typing import Annotated, Any

from pydantic import WithJsonSchema

from agent.guards.outputs import plain_name
from agent.isolation.isolated import isolated
from agent.tool import Output, ToolError, tool
from agent.transcript import File

MAX_CONTENT_CHARS = 30_000_000
MAX_SECONDS = 40  # for a child process
# A file with one of these extensions would not open. Each group stands under the advice that the model gets.
UNWRITABLE_EXTENSIONS = {
    "Send Markdown as .docx, or HTML as .html": "pdf doc docm dotx odt epub pages ppt pptx pptm ppsx odp",
    "Send the rows as .xlsx or .csv": "xls xlsm xlsb xltx ods numbers slk parquet feather pkl sqlite db",
    "Use draw_chart, which sends its own, or .svg": "png jpg jpeg gif webp bmp tif tiff ico heic avif psd",
    "Send each file by itself": "zip rar 7z tar gz tgz bz2 xz",
    "Only text, .xlsx and .docx can": "mp3 wav ogg opus m4a flac mid mp4 mov avi mkv webm exe apk jar ttf",
}
# What code can write these with, where run_python is CPython.
LIBRARIES = {
    "reportlab": "pdf",
    "python-pptx": "pptx",
    "matplotlib or Pillow": "png jpg jpeg gif webp bmp tif tiff ico avif",
    "the standard library": "zip tar gz tgz bz2 xz wav sqlite db pkl",
}
ONE_SERIES = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "values": {"type": "array", "items": {"type": "number"}}},
}

# The model is shown the plainest type, which every server takes. Other shapes are understood too.
Text = Annotated[Any, WithJsonSchema({"type": "string"})]
Labels = Annotated[Any, WithJsonSchema({"type": "array", "items": {"type": "string"}})]
Series = Annotated[Any, WithJsonSchema({"type": "array", "items": ONE_SERIES})]


@tool(repeatable=True, trust="model")
async def send_file(name: str, content: Text) -> Output:
    """Send the user a file: text, Excel .xlsx (content as CSV) or Word .docx (as Markdown). \
Also in run_python."""
    return await make_file(name, json.dumps(content))


@tool(repeatable=True, trust="model")
async def draw_chart(
    kind: str, labels: Labels, series: Series, title: Text = "", xlabel: Text = "", ylabel: Text = ""
) -> Output:
    """Draw a chart or plot: bar, stacked_bar, line, scatter or pie. Also in run_python."""
    return await make_chart(json.dumps([kind, labels, series, title, xlabel, ylabel]))


async def make_file(name: str, content_json: str) -> Output:
    """Writes a file in a child process.

    The content comes as JSON, so that the event loop does no work for each row.
    """
    from agent.writers.by_extension import write

    name = plain_name(name)
    extension = name.rpartition(".")[2].lower() if "." in name else ""
    _refuse_unwritable(extension)
    if re.match(r'"data:[\w/.+-]+;base64,', content_json):
        raise ToolError("Give the content as plain text, or for a table as CSV, and not as base64.")
    if len(content_json) > MAX_CONTENT_CHARS:
        raise ToolError(f"The content is over {MAX_CONTENT_CHARS} characters. Send less, or several files.")
    data, note = await isolated(write, extension, content_json, seconds=MAX_SECONDS)
    return Output(note, (File(name, b64decode(data)),))


def _refuse_unwritable(extension: str) -> None:
    advice = _listed_under(UNWRITABLE_EXTENSIONS, extension)
    if library := _listed_under(LIBRARIES, extension):
        raise ToolError(
            f"A .{extension} file cannot be made by send_file. If run_python has a folder, "
            f"write it there with {library}. If not: {advice}."
        )
    if advice:
        raise ToolError(f"A .{extension} file cannot be made. {advice}.")


def _listed_under(groups: dict[str, str], extension: str) -> str:
    return next((heading for heading, listed in groups.items() if extension in listed.split()), "")


async def make_chart(fields_json: str) -> Output:
    """Draws a chart in a child process, from a JSON list of the arguments of `draw_chart`."""
    from agent.writers.charts.process import draw

    name, data, note = await isolated(draw, fields_json, seconds=MAX_SECONDS)
    # The model knows the numbers, and the picture would cost it tokens in every later request.
    return Output(note, (File(name, b64decode(data), for_model=False),))

"""Words what a run of code gave."""

from collections.abc import Sequence

from agent.text.paging import page_tokens
from agent.tool import Output, ToolError

MAX_SHOWN_CHARS = 4_000  # more in a large context
NO_OUTPUT = "It ran and gave no output. Use print() to see a value."
NOTHING_SENT = "No file was sent or kept, since the code failed."


def success(printed: str, made: Sequence[Output], room: int) -> Output:
    """Joins what the code printed with the files that it made, and the notes on them."""
    texts = [_shortened(printed, room), *(output.text for output in made)]
    text = "\n".join(filter(None, texts))
    files = tuple(file for output in made for file in output.files)
    return Output(text if text or files else NO_OUTPUT, files)


def failure(printed: str, lines: Sequence[str], room: int) -> ToolError:
    return ToolError("\n".join(filter(None, [_shortened(printed, room), *lines])))


def _shortened(output: str, room: int) -> str:
    return without_middle(output, max(MAX_SHOWN_CHARS, page_tokens(room)))


def without_middle(output: str, most: int) -> str:
    output = output.rstrip()
    half = most // 2
    excess = len(output) - 2 * half
    if excess > 0:
        return f"{output[:half]}\n[{excess} characters left out]\n{output[-half:]}"
    return output

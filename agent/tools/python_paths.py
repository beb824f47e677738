"""Which files in run_python's folder go to the person. Both sides of the sandbox need to know."""

from pathlib import PurePosixPath

WORK_FOLDER = "work"
OUTBOX = ".outbox"  # holds what plt.show() and send_file() send, where it overwrites nothing


def is_cache(path: str) -> bool:
    """Whether a path is hidden, or Python's own."""
    return any(part.startswith(".") or part == "__pycache__" for part in PurePosixPath(path).parts)


def is_sent(path: str) -> bool:
    top = path.partition("/")[0]
    return top == OUTBOX or not (top == WORK_FOLDER or is_cache(path))

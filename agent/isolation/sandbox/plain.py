"""The environment that preloads nothing and adds nothing."""

from typing import Any

from agent.isolation.sandbox.setup import Ask


def start(ask: Ask) -> dict[str, Any]:
    return {}


def finish(failed: bool) -> None:
    pass

"""Chooses which tools a request lists when there are too many for it. Start at `offer.py`."""

FIND_TOOLS = "find_tools"

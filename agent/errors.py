"""The error that tools raise. It is apart from `agent.tool`, which child processes are too brief to load."""


class ToolError(Exception):
    """A failure whose message is meant for the model."""

"""This imports nothing, since each child process of `agent.isolated` loads it afresh."""


class ToolError(Exception):
    """A failure whose message is meant for the model."""

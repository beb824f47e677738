"""This imports nothing, since each child process of `agent.isolation.isolated` loads it afresh."""


class ToolError(Exception):
    """A failure whose message is meant for the model."""

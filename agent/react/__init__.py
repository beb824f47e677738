"""Tool use on any model: a wrapper that puts tools into the prompt and turns text back into calls."""

from agent.react.protocol import ProtocolName, with_protocol
from agent.react.text.template import check_template

__all__ = ["ProtocolName", "check_template", "with_protocol"]

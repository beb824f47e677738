"""Lets any model use tools, through its server's own calls or through text. Start at `protocol.py`."""

from agent.react.protocol import ProtocolName, with_protocol
from agent.react.text.template import check_template

__all__ = ["ProtocolName", "check_template", "with_protocol"]

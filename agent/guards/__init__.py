"""The checks around a step: on a reply, on whether its calls may run unasked, and on what they give."""

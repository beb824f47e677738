"""The checks around a call: whether it may run unasked, and what it may give."""

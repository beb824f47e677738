"""The text protocol, Thought/Action/Observation, and its JSON form. Start at `streaming.py`."""

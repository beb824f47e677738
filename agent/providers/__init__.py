"""Talking to model servers. `agent.models` is the way in, and `remote.py` sends each request.

Each wire format is a file in `wires/`, and each vendor is a row of the table in `vendors.py`.
"""

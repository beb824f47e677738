"""Runs untrusted Python, confined by the kernel. docs/security.md says what holds.

    the program (client.py) ─ server.py ─ keeper.py ─ guest.py
                              one, warm   one a call  the code, confined

The server only loads libraries and forks. A keeper makes a call's folder, watches the guest, and clears up.
"""

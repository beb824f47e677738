"""The wire formats, one to a file. `wire.py` says what each provides."""

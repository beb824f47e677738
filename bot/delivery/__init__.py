"""Pacing and publishing: every call that shows something."""

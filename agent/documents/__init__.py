"""Readers that turn a file into text. Their input is untrusted: call them through `agent.isolated`."""

"""Web APIs as a source of tools."""

"""One file a tool, or a source of tools."""

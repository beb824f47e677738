"""The operator's own tools: Python files, skills, MCP servers and web APIs. Start at `toolbox.py`."""

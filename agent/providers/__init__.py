"""Model servers: one file a wire format, and vendors as rows of a table. `agent.models` is the way in."""

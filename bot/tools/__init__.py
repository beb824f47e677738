"""Tools that need the chat. Each finds it in its Context's `env`."""

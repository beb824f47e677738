"""The check on each file that a model makes: data stays text, and nothing fetches or runs on opening."""

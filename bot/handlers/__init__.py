"""Quick answers to updates. A handler waits neither for a model nor for a flood limit."""

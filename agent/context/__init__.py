"""From a transcript to what a model has before it."""

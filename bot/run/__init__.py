"""One run: a question in, entries saved, a card published."""

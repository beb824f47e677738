"""Finding the secrets, and keeping them out of what tools give."""

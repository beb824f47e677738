"""Finding the secrets in the settings, and keeping them out of what tools return."""

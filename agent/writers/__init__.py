"""File writers. They run in a limited child process, on checked values and never on a model's code."""

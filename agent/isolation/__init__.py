"""Work on untrusted input, in a limited child process."""

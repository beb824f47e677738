"""Reading a server's refusal, and what to change for the next try."""

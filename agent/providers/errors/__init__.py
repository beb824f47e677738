"""Reading a server's errors, and retrying a request that may have been too large."""

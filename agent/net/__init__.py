"""HTTP: the client, proxies, and fetching from public addresses only."""

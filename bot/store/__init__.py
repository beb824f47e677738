"""Every Redis key and script. Writes are plain commands, which a lease commits together."""

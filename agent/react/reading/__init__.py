"""Reading calls and answers out of the text that a model wrote, for every protocol."""

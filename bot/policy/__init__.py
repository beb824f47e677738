"""Who may do, see, spend and store what."""

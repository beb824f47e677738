"""From a message to a run: each way in which a question is asked, changed, resumed or stopped."""

"""Files that people attach, and those that tools give."""

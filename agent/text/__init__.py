"""Small pure functions on text. They import nothing heavy."""

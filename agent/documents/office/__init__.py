"""Readers for text documents and slides: Word, PowerPoint, OpenDocument and RTF."""

"""Pictures, speech and transcription."""

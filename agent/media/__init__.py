"""Models that draw pictures, speak and transcribe speech."""

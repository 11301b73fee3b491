"""Plays the same seeds while one thing is varied."""

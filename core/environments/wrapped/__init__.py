"""Keeps an environment's names, units and edits behind its wrappers."""

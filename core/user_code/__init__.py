"""Runs code that users wrote, as they wrote it: importing, luck, files and hangs."""

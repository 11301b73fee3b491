"""Agents that are Python code: functions, torch modules and saved programs."""

"""Q-tables and policy tables."""

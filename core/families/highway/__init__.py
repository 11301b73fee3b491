"""The highway-env family, wherever the agent observes a table of nearby cars."""

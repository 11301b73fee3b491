"""Makes or copies an environment, and learns what its wrappers do."""

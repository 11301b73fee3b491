"""BipedalWalker and the MuJoCo robots."""

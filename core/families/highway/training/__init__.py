"""Trains the bundled drivers, in a quick array copy of the traffic."""

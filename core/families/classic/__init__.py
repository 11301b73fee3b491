"""Gymnasium's classic control, Box2D and grid environments."""

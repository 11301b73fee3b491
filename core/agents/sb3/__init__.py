"""Stable-Baselines3 and sb3-contrib models, saved or live."""

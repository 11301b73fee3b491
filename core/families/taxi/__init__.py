"""Taxi."""

"""Splits a reward into named terms, by reading the code that computes it.

`step` and the functions that it calls are compiled again, in private copies, with each `+` of the
reward replaced by one that also notes its parts. The numbers themselves are left as they are.
"""

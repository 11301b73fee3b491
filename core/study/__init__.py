"""Reruns the published experiments, and tests whether the causes found are real.

An experiment is a module with `jobs(plan)`, the measurements that it needs, `section(plan, parts)`,
which turns their results into tables and figures, and `FILES`, their names. `running.py` lists the
experiments.
"""

"""Names the mistake behind a bad agent, and proves it by an experiment."""

"""What the terms of a reward say about an action, and about episodes under other weights."""

"""One file for each kind of mistake. Each has `look(lab)`, which yields what it can prove."""

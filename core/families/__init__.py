"""All that butfor knows of particular environments: a file or folder for each family."""

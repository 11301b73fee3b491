"""The plain family: any environment that no other family knows, such as a user's own."""

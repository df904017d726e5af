"""What partners do for themselves: signing in, changing their endpoints, and reading the catalog."""

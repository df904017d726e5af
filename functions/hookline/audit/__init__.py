"""The check, in production, that no event or retry has been forgotten."""

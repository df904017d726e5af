"""A feed, and every way in which it and its events change."""

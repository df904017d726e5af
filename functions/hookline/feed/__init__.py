"""A feed, its events and its policy, and every way in which they change. All of it is pure."""

"""A request to a partner: where it may go, how it is signed, and what lets it in."""

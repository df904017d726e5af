"""Everything that touches AWS, a socket or the clock."""

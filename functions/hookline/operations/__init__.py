"""What staff do to events: look them up, redeliver, skip, cancel, erase and purge them."""

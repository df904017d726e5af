"""The steps on a feed's log and state index that several capabilities share."""

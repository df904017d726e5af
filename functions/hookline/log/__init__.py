"""The steps on a feed's log that several capabilities share: appending, ending, and reading the backlog."""

"""The functions that keep work moving: the relay, the sweeper with its audit, and the worker."""

"""What a producer publishes, as Hookline reads it."""

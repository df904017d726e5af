"""What Hookline does, step by step: reads through the adapters, asks `core`, and writes the answer."""

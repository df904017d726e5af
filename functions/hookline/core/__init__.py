"""Pure decisions and the values they work on. Nothing here reads a clock, a socket or AWS."""

"""The HTTP API: routes, and the shapes of their answers."""

"""State events: their windows, superseding, late arrivals and repair, and rebuilding today's truth."""

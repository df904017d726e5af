"""State events: which are still the truth, and what a repair must do."""

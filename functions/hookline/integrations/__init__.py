"""What staff do to an integration: its settings, credentials and status, and importing it."""

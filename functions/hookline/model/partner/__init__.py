"""A partner's integration: its settings, policy, credentials and choice of events."""

"""What staff watch: alarms, the alert topic and the dashboard."""

"""An event's way out: the sender, its lease, its schedules, the signed request, and pings."""

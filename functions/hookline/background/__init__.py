"""What keeps the rest moving: the relay, the sweeper, the job runner, and their queues."""

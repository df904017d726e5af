"""The adapters to AWS's services other than the table, and to the clock, threads and telemetry."""

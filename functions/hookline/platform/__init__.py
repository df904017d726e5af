"""What every capability stands on: errors, time, JSON, settings, AWS's clients and telemetry."""

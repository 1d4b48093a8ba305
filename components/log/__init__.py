"""The event log: what the service returned, and what it was told."""

"""Which events and which negatives each model learns from."""

"""The middle stage: a small student of the ranker."""

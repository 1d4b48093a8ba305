"""After the ranker: spacing rules and diversity."""

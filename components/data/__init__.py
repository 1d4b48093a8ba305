"""From the user's files to clean tables."""

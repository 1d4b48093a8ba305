"""Why an item got its score, and what became of it in the funnel."""

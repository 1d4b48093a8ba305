"""Which version is live: the gates run on the registry, and what they decide is stored there."""

"""Retraining from an earlier version's weights."""

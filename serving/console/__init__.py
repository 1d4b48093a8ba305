"""Explanations over HTTP, and the console page."""

"""The BentoML services and their packaging."""

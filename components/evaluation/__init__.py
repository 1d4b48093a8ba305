"""How good each stage is on events that it has not seen."""

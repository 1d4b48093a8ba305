"""How quickly the service answers."""

"""Whatever says yes or no."""

"""Whether a challenger does better than the champion with real users."""

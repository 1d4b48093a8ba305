"""What a request, or the event log, knows that a bundle does not."""

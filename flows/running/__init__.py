"""Running the flows: their servers, schedules and notifications."""

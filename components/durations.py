"""Times and spans are in seconds throughout."""

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR

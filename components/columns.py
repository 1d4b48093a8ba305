"""Column names of the clean tables, whatever the user's files call them."""

USER = "user_id"
ITEM = "item_id"
TIME = "timestamp"
CLICKED = "clicked"
REQUEST = "request_id"
EVENT_ID = "event_id"
POSITION = "position"
DWELL = "dwell_ms"
SCORE = "score"
DISLIKED = "disliked"


def context(name: str) -> str:
    """Context columns are prefixed, so that a user's name for one cannot collide with ours."""
    return f"context.{name}"

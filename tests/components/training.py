"""Training without the flow, and small logs to train on."""

import polars as pl

from recfunnel.components.columns import CLICKED, ITEM, TIME, USER
from recfunnel.components.config import Config

BARE = Config.model_validate({"events": {"path": "events.csv"}})


def events_of(rows, *extra):
    """Rows are (user, item, time, clicked, *extra), in time order."""
    table = pl.DataFrame(rows, schema=[USER, ITEM, TIME, CLICKED, *extra], orient="row", infer_schema_length=None)
    return table.cast({USER: pl.String, ITEM: pl.String, TIME: pl.Float64, CLICKED: pl.Boolean})

"""Training requests made as imperfect as real ones."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from recfunnel.components.features.fields import Bags
from recfunnel.components.features.schema import GAP
from recfunnel.components.features.snapshot import Query

GAP_SHARE = 0.1
_MAX_LAG = 0.1  # Of the log.
_SHARES = {"user": 0.02, "context": 0.3}


def blur(query: Query, rng: Generator) -> Query:
    """Hide fields, and make the trends stale at random, as they are by the time that a snapshot is served."""
    lags = rng.random(len(query)) * _MAX_LAG * len(query.snapshot.trends)
    return replace(hide_fields(query, rng), periods=np.maximum(query.periods - lags.astype(np.int64), 0))


def hide_fields(query: Query, rng: Generator, id_share: float = 0.25) -> Query:
    """Make the user's id, profile fields, the context and the time missing, each at random."""
    layout = query.snapshot.schema.requests
    shares = [GAP_SHARE if name == GAP else _SHARES.get(name.partition(".")[0], 0) for name in layout.fields]
    hidden = (rng.random((len(query), layout.field_count)) < [id_share, *shares])[:, layout.slot_fields]
    is_first_slot = np.diff(layout.slot_fields, prepend=-1) > 0
    numbers = np.where(hidden, layout.slot_missing * is_first_slot, query.fields.numbers)
    return replace(query, fields=Bags(numbers, np.where(hidden, 1, query.fields.weights)))

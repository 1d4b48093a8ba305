"""A stage's inputs and results as bytes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from recfunnel.components.candidates import Candidates
from recfunnel.components.features.fields import Bags
from recfunnel.components.features.history import History
from recfunnel.components.features.snapshot import Query, Snapshot
from recfunnel.components.selection import Selection

Arrays = dict[str, NDArray[Any]]


def pack(**parts: Mapping[str, NDArray[Any] | None]) -> bytes:
    named = {f"{part}.{name}": array for part, arrays in parts.items() for name, array in arrays.items()}
    return save({name: np.ascontiguousarray(array) for name, array in named.items() if array is not None})


def unpack(message: bytes) -> dict[str, Arrays]:
    parts: dict[str, Arrays] = {}
    for key, array in load(message).items():
        part, name = key.split(".")
        parts.setdefault(part, {})[name] = array
    return parts


def query_parts(query: Query) -> dict[str, Mapping[str, NDArray[Any] | None]]:
    """All but the snapshot, which the other side has."""
    own = {
        "now": query.now,
        "only": query.only.bits if query.only else None,
        "returned": query.returned,
        "item_count": np.array([len(query.snapshot.items.vocabulary)]),
    }
    return {"query": own, "fields": vars(query.fields), "history": vars(query.history.compact())}


def query_of(parts: Mapping[str, Arrays], snapshot: Snapshot) -> Query:
    """An item that was upserted since the asker last read the log is left out, as the asker could not name it."""
    own, listed, only = parts["query"], snapshot.items.listed, None
    if "only" in own or own["item_count"][0] < len(snapshot.items.vocabulary):
        passed = np.unpackbits(own["only"], count=len(listed), bitorder="little") > 0 if "only" in own else listed
        only = Selection(passed & (np.arange(len(listed)) < own["item_count"][0]))
    present = np.full(len(own["now"]), len(snapshot.trends) - 1)
    history = History(**parts["history"])
    return Query(snapshot, Bags(**parts["fields"]), history, own["now"], present, only, own.get("returned"))


def candidates_of(parts: Mapping[str, Arrays]) -> Candidates:
    return Candidates(**parts["candidates"])

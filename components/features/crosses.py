"""Statistical crosses: how much of a user's history shares each field's values with a candidate.

In field 0, the item's id, these are the repeat counts.
"""

from dataclasses import dataclass

import numpy as np

from recfunnel.components.arrays import Bools, Floats, Ints
from recfunnel.components.features.fields import Bags, Layout
from recfunnel.components.features.history import History
from recfunnel.components.kernels import kernel

# Each past event counts towards five tallies: every event; every click; clicks faded quickly and slowly
# by their age; and clicks faded by how many came after.
TALLIES = SHOWN, CLICKED, FAST, SLOW, LATEST = range(5)
DISTINCT = len(TALLIES)

ATTRIBUTE_DEPTH = 200
REPEAT_DEPTH = 2000
_TALLY_COUNT = len(TALLIES)
_ORDER_FADE = 0.8


@dataclass(frozen=True)
class Crosses:
    """`shared` is [requests, candidates, fields, TALLIES], averaged over the values of a list field.

    `totals` is [requests, TALLIES]: what a value that every past item had would reach. `habits` is the same
    over the longer history in which repeats are counted, with the count of items as a column DISTINCT.
    """

    shared: Floats
    totals: Floats
    habits: Floats


def cross(
    history: History, now: Floats, items: Ints, features: Bags, layout: Layout, ages: tuple[float, float]
) -> Crosses:
    """Cross each history with its row of `items`. A click of age `ages[i]` counts a half."""
    crosses = Crosses(
        np.zeros((*items.shape, layout.field_count, _TALLY_COUNT), np.float32),
        np.zeros((len(items), _TALLY_COUNT), np.float32),
        np.zeros((len(items), _TALLY_COUNT + 1), np.float32),
    )
    events = (history.items, history.times, history.clicked, history.starts, history.ends)
    catalog = (features.numbers, features.weights, layout.slot_fields, layout.slot_missing)
    _cross(*events, *catalog, now, ages, np.ascontiguousarray(items, np.int32), *vars(crosses).values())
    return crosses


@kernel
def _cross(
    items: Ints,
    times: Floats,
    clicked: Bools,
    starts: Ints,
    ends: Ints,
    features: Ints,
    weights: Floats,
    slot_fields: Ints,
    slot_missing: Ints,
    now: Floats,
    ages: tuple[float, float],
    candidates: Ints,
    shared: Floats,
    totals: Floats,
    habits: Floats,
) -> None:
    slots = features.shape[1]
    # An open-addressing table from feature to tallies, so that the cost does not depend on the catalogue.
    largest = _table_size(REPEAT_DEPTH, slots)
    keys = np.empty(largest, np.int32)
    tallies = np.empty((largest, _TALLY_COUNT), np.float32)
    counted = np.ones(_TALLY_COUNT, np.float32)
    for row in range(len(starts)):
        depth = min(ends[row] - starts[row], REPEAT_DEPTH)
        size = _table_size(depth, slots)
        keys[:size] = 0
        latest = 1.0
        for back in range(depth):
            event = ends[row] - 1 - back
            click = 1.0 if clicked[event] else 0.0
            age = max(now[row] - times[event], 0.0)
            counted[CLICKED] = click
            counted[FAST] = click * ages[0] / (ages[0] + age)
            counted[SLOW] = click * ages[1] / (ages[1] + age)
            counted[LATEST] = click * latest
            latest *= (_ORDER_FADE if clicked[event] else 1.0) if latest > 1e-6 else 0.0
            for tally in range(_TALLY_COUNT):
                habits[row, tally] += counted[tally]
                totals[row, tally] += counted[tally] * (back < ATTRIBUTE_DEPTH)
            for slot in range(slots if back < ATTRIBUTE_DEPTH else 1):
                feature = features[items[event], slot]
                if feature and feature != slot_missing[slot]:
                    place = _place(keys, size, feature)
                    for tally in range(_TALLY_COUNT):
                        tallies[place, tally] = counted[tally] + (tallies[place, tally] if keys[place] else 0)
                    habits[row, DISTINCT] += slot == 0 and not keys[place]
                    keys[place] = feature
        for column in range(candidates.shape[1] if depth else 0):
            item = candidates[row, column]
            for slot in range(slots):
                place = _place(keys, size, features[item, slot])
                if keys[place]:
                    share = weights[item, slot] ** 2
                    for tally in range(_TALLY_COUNT):
                        shared[row, column, slot_fields[slot], tally] += share * tallies[place, tally]


@kernel
def _table_size(depth: int, slots: int) -> int:
    size = 16
    while size < 2 * (depth + min(depth, ATTRIBUTE_DEPTH) * (slots - 1)):
        size *= 2
    return size


@kernel
def _place(keys: Ints, size: int, feature: int) -> int:
    """Where `feature` is in the table, or the free place where it would go."""
    place = (feature * 2654435761 >> 12) & (size - 1)
    while keys[place] and keys[place] != feature:
        place = (place + 1) & (size - 1)
    return place

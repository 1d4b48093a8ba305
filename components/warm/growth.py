"""Carries a model's weights over to a schema that was fitted to newer data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import nn

from recfunnel.components.arrays import Ints, chunks
from recfunnel.components.features.entities import Entities
from recfunnel.components.features.fields import MISSING, Buckets, Category, Field, Layout, Tags
from recfunnel.components.features.schema import GAP
from recfunnel.components.features.snapshot import Snapshot
from recfunnel.components.learning.embedding import Embedding

NEW = -1
_ROWS_AT_ONCE = 65_536
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Growth:
    """For each kind of embedding table, the old row of each new row, or `NEW`."""

    requests: Ints
    items: Ints
    item_ids: Ints
    old_item_count: int
    gaps: Ints
    positions: Ints

    @classmethod
    def between(cls, old: Snapshot, new: Snapshot, reborn: Sequence[str] = ()) -> Self:
        """The two schemas must have the same fields. Users who are `reborn` start afresh."""
        before, after = old.schema, new.schema
        item_ids = _id_rows(old.items, new.items, before.items)
        user_ids = _id_rows(old.users, new.users, before.requests)
        user_ids[new.users.vocabulary.numbers(reborn)] = NEW
        return cls(
            requests=_layout_rows(before.requests, after.requests, user_ids),
            items=_layout_rows(before.items, after.items, item_ids),
            item_ids=item_ids,
            old_item_count=before.items.id_count,
            gaps=_field_rows(before.requests.fields[GAP], after.requests.fields[GAP]),
            positions=_field_rows(before.positions, after.positions),
        )

    @torch.no_grad()
    def carry(self, old: nn.Module, new: nn.Module) -> None:
        """Fill `new` from `old`, with no third copy of a table. New rows stay as drawn, with no Adagrad sums."""
        state, drawn = dict(old.state_dict()), new.state_dict()
        for name, table in old.named_modules():
            if isinstance(table, Embedding):
                rows = self._rows(name, len(table.weight))
                for key in (f"{name}.weight", f"{name}.squares"):
                    for kept in chunks(np.flatnonzero(rows != NEW), _ROWS_AT_ONCE):
                        drawn[key][kept] = state[key][rows[kept]]
                    state[key] = drawn[key]
        new.load_state_dict(state)

    def _rows(self, table: str, old_size: int) -> Ints:
        """The path of a table in its model says what its rows are."""
        match table.split("."):
            case [*_, "histories"]:
                starts = np.arange(0, old_size, self.old_item_count)[:, None]
                return np.where(self.item_ids == NEW, NEW, self.item_ids + starts).ravel()
            case [*_, "gaps"]:
                return self.gaps
            case [*_, "positions"]:
                return self.positions
            case path if any(part.startswith("user") for part in path):
                return self.requests
            case _:
                return self.items


def _id_rows(old: Entities, new: Entities, layout: Layout) -> Ints:
    numbers = old.vocabulary.numbers(new.table.to_series())
    return np.concatenate([[0], np.where((numbers > 0) & (numbers < layout.id_count), numbers, NEW)])


def _layout_rows(old: Layout, new: Layout, ids: Ints) -> Ints:
    fields = {name: _field_rows(old.fields[name], field) for name, field in new.fields.items()}
    return np.concatenate(
        [ids, *(np.where(rows == NEW, NEW, rows + old.starts[name]) for name, rows in fields.items())]
    )


def _field_rows(old: Field, new: Field) -> Ints:
    """A name keeps its row. A bucket takes that of the old one in which its middle lies."""
    match old, new:
        case Tags(), Tags():
            return _field_rows(old.tags, new.tags)
        case Category(), Category():
            numbers = old.vocabulary.numbers(new.names)
            return np.concatenate([[MISSING], np.where(numbers == MISSING, NEW, numbers)])
        case Buckets(), Buckets():
            edges = np.array([-_LARGEST, *new.edges, _LARGEST])
            return np.concatenate([[MISSING], old.encode((edges[:-1] + edges[1:]) / 2)[:, 0]])
    raise ValueError(f"A field of {old.kind} cannot become one of {new.kind}.")

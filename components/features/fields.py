"""Every feature is a number. A field is a column; a feature is one value of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Annotated, Any, Literal, Self

import numpy as np
import polars as pl
from pydantic import BaseModel, Discriminator

from recfunnel.components.arrays import Floats, Ints, Stored
from recfunnel.components.features.vocabulary import UNKNOWN, Vocabulary

Values = Sequence[Any] | Floats | Ints | pl.Series

MISSING = UNKNOWN  # The first feature of each field: no value, or one too rare to learn from.
MAX_LIST_VALUES = 24
MAX_NAMES = 1_000_000
_BUCKETS = 16
_ABSENT = -1


@dataclass(frozen=True)
class Bags(Stored):
    """Weighted feature numbers, [..., slots]. An empty slot holds number 0."""

    numbers: Ints
    weights: Floats

    def __getitem__(self, rows: Ints) -> Bags:
        return Bags(self.numbers.take(rows, axis=0), self.weights.take(rows, axis=0))

    @classmethod
    def of(cls, numbers: Ints) -> Self:
        """One feature in each bag."""
        return cls(numbers[..., None].astype(np.int32), np.ones((*numbers.shape, 1), np.float32))

    @classmethod
    def join(cls, parts: Sequence[Bags]) -> Self:
        return cls(
            np.concatenate([part.numbers for part in parts], axis=-1),
            np.concatenate([part.weights for part in parts], axis=-1),
        )


class Buckets(BaseModel, frozen=True):
    """A numeric field, cut at `edges`."""

    kind: Literal["buckets"] = "buckets"
    edges: tuple[float, ...]
    slots: Literal[1] = 1

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        values = column.drop_nulls().drop_nans()
        if values.n_unique() <= _BUCKETS:
            return cls(edges=tuple(values.unique().sort()[:-1]))
        shares = np.linspace(0, 1, _BUCKETS + 1)[1:-1]
        return cls(edges=tuple(np.unique(np.quantile(values.to_numpy(), shares, method="lower"))))

    @property
    def size(self) -> int:
        return len(self.edges) + 2

    @cached_property
    def _edges(self) -> Floats:
        return np.array(self.edges)

    def encode(self, values: Values) -> Ints:
        """A value on an edge belongs to the bucket below it."""
        numbers = np.asarray(values, np.float64)
        return np.where(np.isnan(numbers), MISSING, self._edges.searchsorted(numbers) + 1)[..., None]


class Category(BaseModel, frozen=True):
    """A field of names. A name that occurs once says no more than its row's id, so it is left out.

    So are all but the `MAX_NAMES` most common.
    """

    kind: Literal["category"] = "category"
    names: tuple[str, ...]
    slots: Literal[1] = 1

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        return cls(names=_repeated(column))

    @property
    def size(self) -> int:
        return len(self.names) + 1

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.names)

    def encode(self, values: Values) -> Ints:
        return self.vocabulary.numbers(values)[:, None]


class Tags(BaseModel, frozen=True):
    """A field that holds a list of names. The first `slots` known ones count."""

    kind: Literal["tags"] = "tags"
    tags: Category
    slots: int

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        longest = column.list.len().fill_null(0).to_numpy().max(initial=1)
        return cls(tags=Category.fit(column.list.unique().explode()), slots=min(longest, MAX_LIST_VALUES))

    @property
    def size(self) -> int:
        return self.tags.size

    def encode(self, values: Values) -> Ints:
        names, lengths = _flat(values)
        rows, numbers = np.arange(len(lengths)).repeat(lengths), self.tags.vocabulary.numbers(names)
        firsts = np.sort(np.unique(rows << 32 | numbers, return_index=True)[1])
        known = firsts[numbers[firsts] != UNKNOWN]
        rows, numbers = rows[known], numbers[known]
        places = np.arange(len(rows)) - rows.searchsorted(rows)
        fits = places < self.slots
        encoded = np.full((len(lengths), self.slots), _ABSENT, np.int32)
        encoded[:, 0] = MISSING
        encoded[rows[fits], places[fits]] = numbers[fits]
        return encoded


def _flat(lists: Values) -> tuple[Values, Ints]:
    """All the names, and how many each list has."""
    if isinstance(lists, pl.Series):
        lengths = lists.list.len().fill_null(0)
        return lists.filter(lengths > 0).explode(), lengths.cast(pl.Int64).to_numpy()
    lists = [names or () for names in lists]
    return list(chain.from_iterable(lists)), np.fromiter(map(len, lists), np.int64)


def _repeated(column: pl.Series) -> tuple[str, ...]:
    counts = column.drop_nulls().alias("name").value_counts().filter(pl.col("count") > 1).cast({"name": pl.String})
    return tuple(counts.top_k(MAX_NAMES, by=["count", "name"])["name"].sort())


Field = Annotated[Buckets | Category | Tags, Discriminator("kind")]


class Layout(BaseModel, frozen=True):
    """The features of one side, users or items, in one range of numbers.

    The id is field 0, and an id's feature number is its vocabulary number. The other fields follow.
    """

    id_count: int
    fields: dict[str, Field]

    @property
    def size(self) -> int:
        return self.id_count + sum(field.size for field in self.fields.values())

    @property
    def field_count(self) -> int:
        return len(self.fields) + 1

    @cached_property
    def starts(self) -> dict[str, int]:
        """The number of each field's first feature, which is its `MISSING`."""
        sizes = [self.id_count, *(field.size for field in self.fields.values())]
        return dict(zip(self.fields, np.cumsum(sizes).tolist(), strict=False))

    def place(self, name: str) -> int:
        """The index of a field, among those that the id leads."""
        return list(self.fields).index(name) + 1

    @cached_property
    def slot_fields(self) -> Ints:
        """The field of each slot."""
        return np.repeat(np.arange(self.field_count), [1, *(field.slots for field in self.fields.values())])

    @cached_property
    def slot_missing(self) -> Ints:
        """The feature that stands for "no value" in each slot."""
        return np.array([UNKNOWN, *self.starts.values()], np.int32)[self.slot_fields]

    def encode(self, columns: Mapping[str, Values], rows: int) -> Bags:
        """The slots of the given fields, which are named in layout order. Each field's weights have norm 1."""
        parts = []
        for name, values in columns.items():
            numbers = self.fields[name].encode(values)
            if numbers.shape[1] == 1:
                parts.append(Bags.of(numbers[:, 0] + self.starts[name]))
            else:
                present = numbers != _ABSENT
                weights = present / np.sqrt(present.sum(axis=1, keepdims=True, dtype=np.float32))
                parts.append(Bags(((numbers + self.starts[name]) * present).astype(np.int32), weights))
        if len(parts) == 1:
            return parts[0]
        return Bags.join(parts or [Bags(np.empty((rows, 0), np.int32), np.empty((rows, 0), np.float32))])

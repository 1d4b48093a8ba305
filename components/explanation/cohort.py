"""The terms of recall's score, averaged over a cohort of a version's own events."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.random import Generator

from recfunnel.components.arrays import Bools, Floats, Ints, chunks
from recfunnel.components.batching import require_count
from recfunnel.components.candidates import contains
from recfunnel.components.errors import UserError
from recfunnel.components.explanation.events import PastEvents, Segment
from recfunnel.components.explanation.results import MODEL, CohortExplanation, CohortKind
from recfunnel.components.explanation.terms import ItemSide, as_parts, user_side
from recfunnel.components.features.snapshot import Query
from recfunnel.components.funnel import Funnel
from recfunnel.components.splitting import IN_PROCESS, Workers
from recfunnel.components.splitting.models import Asked, Models

_MOST_EVENTS = 10_000
_REFERENCE_ITEMS = 8  # For each event.
_CHUNK = 256


def explain_cohort(
    funnel: Funnel,
    kind: CohortKind = "clicks",
    where: Segment | None = None,
    n: int = 20,
    workers: Workers = IN_PROCESS,
) -> CohortExplanation:
    """A false positive is a skip that recall had in its top `n`, and a false negative is a click that it had not.

    A term's mean says little, since much of it is common to all items and moves no ranking. So each is given
    less its mean for other items: those shown to the same user, or in a log with no skips, anyone's clicks.
    """
    if kind not in get_args(CohortKind):
        raise UserError(f"A cohort is one of {', '.join(get_args(CohortKind))}, not '{kind}'.")
    require_count(n)
    events, name = PastEvents(funnel.live), _name(kind, where or {})
    snapshot = events.snapshot
    history, has_skips = snapshot.histories, snapshot.schema.has_impressions
    users, items = events.segment(where or {})
    if kind != "false-positives":
        wanted = history.clicked & items[history.items]
    else:
        wanted = ~history.clicked & items[history.items] if has_skips else history.clicked

    parts = (
        _Part(kind, n, items, Asked.of(events.query(some)), some, events.users[some])
        for some in chunks(events.latest(wanted & users[events.users], _MOST_EVENTS), _CHUNK)
    )
    found = [each for each in workers.map(_summed_terms, Models(snapshot, funnel.bundle.recaller), parts) if each]
    if not found:
        raise UserError(f"This version's events hold no {name}.")
    sizes, sums = zip(*found, strict=True)
    own, usual = np.sum(sums, axis=0) / sum(sizes)
    reference = "all that the same users were shown" if has_skips else "what anyone clicked"
    terms = as_parts(snapshot.schema, own - usual)
    return CohortExplanation(name, sum(sizes), MODEL, own.sum().item(), reference, usual.sum().item(), terms)


@dataclass(frozen=True)
class _Part:
    """Some `events` and their `users`. Only items that are `in_segment` count."""

    kind: CohortKind
    n: int
    in_segment: Bools
    asked: Asked
    events: Ints
    users: Ints


def _summed_terms(models: Models, part: _Part) -> tuple[int, Floats] | None:
    """How many are in the cohort, if any; and [2, terms], for their own items and for the others."""
    snapshot, model, rng = models.snapshot, models.recaller.retriever.model, np.random.default_rng(part.events)
    history, query = snapshot.histories, part.asked.query(snapshot)
    members = _members(models, part, query, rng)
    kept = np.flatnonzero((members > 0) & part.in_segment[members])
    if not len(kept):
        return None
    owners, requests, has_skips = part.users[kept, None], user_side(model, query[kept]), snapshot.schema.has_impressions
    first, end = (history.starts[owners], history.ends[owners]) if has_skips else (0, len(history.items))
    others = history.items[rng.integers(first, end, (len(kept), _REFERENCE_ITEMS))]
    terms = [ItemSide.of(model, snapshot, each).terms(requests) for each in (members[kept], others)]
    return len(kept), np.sum(terms, axis=1, dtype=np.float64)


def _members(models: Models, part: _Part, query: Query, rng: Generator) -> Ints:
    """[events, 1]: the item with which each is in the cohort, or 0."""
    history, exclude = models.snapshot.histories, models.recaller.config.serving.exclude
    items = history.items[part.events, None]
    if part.kind == "clicks":
        return items
    top = models.recaller.retriever.search(query, part.n, exclude).items
    if part.kind == "false-negatives":
        return query.allowed(items, exclude) * ~contains(top, items)
    if models.snapshot.schema.has_impressions:
        return items * contains(top, items)
    # With no skips in the log, a false positive is any of the top that the user never clicked.
    proposed = np.take_along_axis(top, rng.integers(top.shape[1], size=items.shape), axis=1)
    return proposed * ~history[part.users].excluded(proposed, "clicked")


def _name(kind: CohortKind, where: Segment) -> str:
    conditions = (f"{name} is {' or '.join(map(str, values))}" for name, values in where.items())
    return kind.replace("-", " ") + (f" where {' and '.join(conditions)}" if where else "")

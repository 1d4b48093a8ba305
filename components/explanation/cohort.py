"""The terms of recall's score, averaged over a cohort of a version's own events."""

from typing import get_args

import numpy as np
from numpy.random import Generator

from recfunnel.components.arrays import Ints, chunks
from recfunnel.components.candidates import contains
from recfunnel.components.errors import UserError
from recfunnel.components.explanation.events import PastEvents, Segment
from recfunnel.components.explanation.results import MODEL, CohortExplanation, CohortKind
from recfunnel.components.explanation.terms import ItemSide, as_parts, user_side
from recfunnel.components.funnel import Funnel

_MOST_EVENTS = 10_000
_REFERENCE_ITEMS = 8  # For each event.
_CHUNK = 256


def explain_cohort(
    funnel: Funnel, kind: CohortKind = "clicks", where: Segment | None = None, n: int = 20
) -> CohortExplanation:
    """A false positive is a skip that recall had in its top `n`, and a false negative is a click that it had not.

    A term's mean says little, since much of it is common to all items and moves no ranking. So each is given
    less its mean for other items: those shown to the same user, or in a log with no skips, anyone's clicks.
    """
    if kind not in get_args(CohortKind):
        raise UserError(f"A cohort is one of {', '.join(get_args(CohortKind))}, not '{kind}'.")
    if n < 1:
        raise UserError(f"n must be at least 1, not {n}.")
    events, rng, name = PastEvents(funnel.live), np.random.default_rng(0), _name(kind, where or {})
    snapshot, model = events.snapshot, funnel.bundle.recaller.retriever.model
    history, has_skips = snapshot.histories, snapshot.schema.has_impressions
    users, items = events.segment(where or {})
    if kind != "false-positives":
        wanted = history.clicked & items[history.items]
    else:
        wanted = ~history.clicked & items[history.items] if has_skips else history.clicked

    size, sums = 0, []
    for part in chunks(events.latest(wanted & users[events.users], _MOST_EVENTS), _CHUNK):
        members = _members(funnel, events, part, kind, n, rng)
        if (kept := ((members > 0) & items[members])[:, 0]).any():
            owners, requests = events.users[part[kept], None], user_side(model, events.query(part[kept]))
            first, end = (history.starts[owners], history.ends[owners]) if has_skips else (0, len(history.items))
            others = history.items[rng.integers(first, end, (len(owners), _REFERENCE_ITEMS))]
            terms = [ItemSide.of(model, snapshot, each).terms(requests) for each in (members[kept], others)]
            sums.append(np.sum(terms, axis=1, dtype=np.float64))
            size += len(owners)
    if not size:
        raise UserError(f"This version's events hold no {name}.")
    own, usual = np.sum(sums, axis=0) / size
    reference = "all that the same users were shown" if has_skips else "what anyone clicked"
    parts = as_parts(snapshot.schema, own - usual)
    return CohortExplanation(name, size, MODEL, own.sum().item(), reference, usual.sum().item(), parts)


def _members(funnel: Funnel, events: PastEvents, part: Ints, kind: CohortKind, n: int, rng: Generator) -> Ints:
    """[events, 1]: the item with which each is in the cohort, or 0."""
    bundle, history = funnel.bundle, events.snapshot.histories
    items, exclude = history.items[part, None], bundle.config.serving.exclude
    if kind == "clicks":
        return items
    query = events.query(part)
    top = bundle.recaller.retriever.search(query, n, exclude).items
    if kind == "false-negatives":
        return query.allowed(items, exclude) * ~contains(top, items)
    if events.snapshot.schema.has_impressions:
        return items * contains(top, items)
    # With no skips in the log, a false positive is any of the top that the user never clicked.
    proposed = np.take_along_axis(top, rng.integers(top.shape[1], size=items.shape), axis=1)
    return proposed * ~history[events.users[part]].excluded(proposed, "clicked")


def _name(kind: CohortKind, where: Segment) -> str:
    conditions = (f"{name} is {' or '.join(map(str, values))}" for name, values in where.items())
    return kind.replace("-", " ") + (f" where {' and '.join(conditions)}" if where else "")

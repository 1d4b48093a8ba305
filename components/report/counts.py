"""How few candidates would do.

Smaller counts are first replayed on the candidates that the funnel has already scored. That leaves out the
re-ranking and the items that would newly reach the ranker, so the choice is then put through the funnel itself.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from recfunnel.components.arrays import Ints, stacked
from recfunnel.components.candidates import Channel, contains
from recfunnel.components.evaluation.results import LIST_LENGTH
from recfunnel.components.funnel import Funnel
from recfunnel.components.report.figures import Counts, Estimate, trusted
from recfunnel.components.report.intervals import ratio_of
from recfunnel.components.report.passage import Batch, Passage, cost

_RECALL_STEPS = (50, 100, 200, 500, 1000, 2000, 5000)
_PRERANK_STEPS = (20, 30, 50, 70, 100, 200, 500, 1000, 2000, 5000)


def try_smaller(passage: Passage) -> list[Counts]:
    """The present counts are the last. With no click found at all, there is no quality to keep."""
    settings, catalogue = passage.bundle.config.serving, passage.bundle.catalog.listed.sum().item()

    def steps(smaller: tuple[int, ...], present: int) -> list[int]:
        return [*(step for step in smaller if step < min(present, catalogue)), max(present, LIST_LENGTH)]

    wides = steps(_RECALL_STEPS, settings.recall_candidates)
    narrows = steps(_PRERANK_STEPS, settings.prerank_candidates) if settings.prerank else wides[-1:]
    grid = {wide: sorted({min(narrow, wide) for narrow in narrows}) for wide in wides}
    *smaller, present = map(stacked, zip(*(_replay(batch, grid) for batch in passage.batches), strict=True))
    if not passage.quality(present).any():
        return []
    pairs = [(wide, narrow) for wide, row in grid.items() for narrow in row]
    kept = [*(_kept(passage, lists, present) for lists in smaller), Estimate(value=1, low=1, high=1)]
    return [Counts(recall=wide, prerank=narrow, kept=share) for (wide, narrow), share in zip(pairs, kept, strict=True)]


def suggest(passage: Passage, tried: list[Counts]) -> Counts | None:
    """The cheapest smaller counts that surely keep the quality, if there are any."""
    cheapest = min(trusted(tried), key=lambda each: cost(each.recall, each.prerank), default=None)
    if cheapest is None or cheapest is tried[-1] or not passage.quality(passage.lists).any():
        return None
    serving = {"recall_candidates": cheapest.recall, "prerank_candidates": cheapest.prerank}
    config = passage.bundle.config.updated(serving=serving)
    funnel = Funnel(replace(passage.bundle, config=config))
    lists = stacked([funnel.run(batch.query, LIST_LENGTH, config.serving.exclude).items for batch in passage.batches])
    confirmed = cheapest.model_copy(update={"kept": _kept(passage, lists, passage.lists)})
    return confirmed if confirmed.is_enough else None


def _replay(batch: Batch, grid: dict[int, list[int]]) -> Iterator[Ints]:
    """The lists at each pair of counts."""
    shortlist, ranked, floors = batch.shortlist, batch.ranked, -np.sort(-batch.recalled.scores, axis=1)
    for wide, narrows in grid.items():
        is_below = shortlist.recall_scores < floors[:, :wide][:, -1:]
        recalled = shortlist.without(is_below & (shortlist.channels == Channel.U2I))
        for narrow in narrows:
            passed = contains(recalled.shortlist(narrow).items, ranked.items)
            yield ranked.without(~passed).best(LIST_LENGTH).items


def _kept(passage: Passage, lists: Ints, present: Ints) -> Estimate:
    replaced = np.count_nonzero(present * ~contains(lists, present))
    return ratio_of(passage.quality(lists), passage.quality(present), (replaced + 1) / np.count_nonzero(present))

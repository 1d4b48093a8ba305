"""Fills a list a place at a time, with the best item that keeps the rules."""

import numpy as np
import polars as pl

from recfunnel.components.arrays import Floats, Ints, offsets_of
from recfunnel.components.candidates import Candidates
from recfunnel.components.config.serving import RerankSettings
from recfunnel.components.kernels import kernel
from recfunnel.components.live.catalog import LiveCatalog
from recfunnel.components.live.postings import values_of
from recfunnel.components.recall.sources import directions


class Reranker:
    """MMR: (1 - diversity) · relevance - diversity · the largest cosine with an item already placed.

    Relevance is the ranker's score, scaled to run from 0 to 1 over the candidates. Where every candidate
    would break a rule, the best is placed anyway: a full page matters more. Scores stay the ranker's.
    """

    def __init__(self, catalog: LiveCatalog, settings: RerankSettings) -> None:
        self._catalog, self._settings = catalog, settings

    def arrange(self, ranked: Candidates, n: int) -> Candidates:
        """`ranked` is best first."""
        if not (self._settings.spacing or self._settings.diversity):
            return ranked.first(n)
        columns = np.tile(np.arange(min(n, ranked.items.shape[1])), (len(ranked.items), 1))
        for row, (items, scores) in enumerate(zip(ranked.items, ranked.scores, strict=True)):
            if count := np.count_nonzero(items):
                self._place(items[:count], scores[:count], columns[row, :count])
        return ranked.take(columns)

    def _place(self, items: Ints, scores: Floats, order: Ints) -> None:
        diversity = self._settings.diversity
        gains = (1 - diversity) * (scores - scores[-1]).astype(np.float64) / max(scores[0] - scores[-1], 1e-9)
        unit = directions(self._catalog.bundle.recaller.retriever.vectors[items])
        _place_greedily(gains, unit[:, : unit.shape[1] * bool(diversity)].copy(), diversity, *self._rules(items), order)

    def _rules(self, items: Ints) -> tuple[Ints, Ints, Ints, Ints]:
        """A code for each rule and value. Returns each item's codes with their offsets, and each code's limits."""
        rules = self._settings.spacing
        table = self._catalog.rows(items) if rules else pl.DataFrame()
        codes: dict[tuple[int, str], int] = {}
        pairs = {
            (row, codes.setdefault((number, value), len(codes)))
            for number, rule in enumerate(rules)
            if rule.column in table.columns
            for row, value in values_of(table[rule.column]).iter_rows()
        }
        rows, row_codes = np.array(sorted(pairs), np.int64).reshape(-1, 2).T.copy()
        limits = [(rules[number].most, rules[number].window) for number, _ in codes]
        most, windows = np.array(limits, np.int64).reshape(-1, 2).T.copy()
        return row_codes, offsets_of(rows, len(items)), most, windows


@kernel
def _place_greedily(
    gains: Floats, unit: Floats, diversity: float, codes: Ints, offsets: Ints, most: Ints, windows: Ints, order: Ints
) -> None:
    placed, likeness = np.zeros(len(gains), np.bool_), np.zeros(len(gains))
    recent = np.zeros(len(most), np.int64)  # How often each code is in the window that ends at this place.
    for place in range(len(order)):
        for earlier in range(place):
            for code in codes[offsets[order[earlier]] : offsets[order[earlier] + 1]]:
                recent[code] -= place - earlier == windows[code]
        best, best_value = 0, -np.inf
        for item in range(len(gains)):
            value = gains[item] - diversity * likeness[item]
            for entry in range(offsets[item], offsets[item + 1]):
                value -= 4.0 * (recent[codes[entry]] >= most[codes[entry]])  # More than any gain can make up.
            if value > best_value and not placed[item]:
                best, best_value = item, value
        order[place], placed[best] = best, True
        for code in codes[offsets[best] : offsets[best + 1]]:
            recent[code] += 1
        for item in range(len(gains)):
            cosine = 0.0
            for k in range(unit.shape[1]):
                cosine += unit[item, k] * unit[best, k]
            likeness[item] = cosine if place == 0 else max(likeness[item], cosine)

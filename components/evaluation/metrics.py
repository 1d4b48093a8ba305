"""Measures of lists and of click predictions."""

import numpy as np
import polars as pl

from recfunnel.components.arrays import Bools, Floats, Ints


def recall_at(hits: Bools, wanted_counts: Ints, k: int) -> float:
    """`hits` is [users, ranks]: whether the item at that rank is one that the user wanted."""
    return float((hits[:, :k].sum(axis=1) / wanted_counts).mean())


def ndcg_at(hits: Bools, wanted_counts: Ints, k: int) -> float:
    return float(ndcg_by_user(hits, wanted_counts, k).mean())


def ndcg_by_user(hits: Bools | Floats, wanted_counts: Ints, k: int) -> Floats:
    """Given the chances of a hit, it is the expected ndcg."""
    gains = 1 / np.log2(np.arange(k) + 2)
    ideal = np.cumsum(gains)[np.minimum(wanted_counts, k) - 1]
    scores: Floats = hits[:, :k] @ gains[: hits.shape[1]] / ideal
    return scores


def auc(scores: Floats, clicked: Bools, groups: Ints | None = None) -> float | None:
    """The chance that a click outscores a skip, averaged over the groups that have both, if any does."""
    by_group = auc_by_group(scores, clicked, groups)
    return float(by_group.mean()) if len(by_group) else None


def auc_by_group(scores: Floats, clicked: Bools, groups: Ints | None) -> Floats:
    rows = pl.DataFrame({"score": scores, "clicked": clicked, "group": 0 if groups is None else groups})
    clicks, skips = pl.col("clicked").sum().cast(pl.Float64), (~pl.col("clicked")).sum()
    wins = pl.col("score").rank().filter("clicked").sum() - clicks * (clicks + 1) / 2
    return rows.group_by("group", maintain_order=True).agg(auc=wins / (clicks * skips))["auc"].drop_nans().to_numpy()


def log_loss(logits: Floats, clicked: Bools) -> float:
    return float(np.logaddexp(0, np.where(clicked, -logits, logits)).mean())

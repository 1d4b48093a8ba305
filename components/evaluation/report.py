"""Measures each stage, and the whole funnel, beside simple baselines."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from recfunnel.components.arrays import Floats, Ints, stacked
from recfunnel.components.bundle import Bundle
from recfunnel.components.candidates import Candidates, Channel, share_found
from recfunnel.components.evaluation.holdout import HeldOutLists, HeldOutSlates
from recfunnel.components.evaluation.metrics import auc, ndcg_at, recall_at
from recfunnel.components.evaluation.paired import user_scores
from recfunnel.components.evaluation.results import LIST_LENGTH, Evaluation, Table
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.features.snapshot import Query
from recfunnel.components.features.trends import TRENDS, log_clicks
from recfunnel.components.funnel import Funnel
from recfunnel.components.recall.channels import by_age
from recfunnel.components.recall.index import Index
from recfunnel.components.recall.sources import own_items
from recfunnel.components.stages import PreRankStage, RankStage, RecallStage

_INDEX_TOP = 100
_DEEPER = 5


def evaluate(bundle: Bundle, corpus: Corpus) -> Evaluation:
    """`bundle` must know only `corpus.past`."""
    held = HeldOutLists(corpus, bundle.config.serving.exclude)
    lists = _lists(bundle, held)
    slates = HeldOutSlates(corpus) if bundle.ranker.clicks else None
    return Evaluation(
        users=len(held.users),
        lists={name: _list_figures(bundle, held, items) for name, items in lists.items()},
        slates=_slate_table(bundle, slates) if slates else {},
        kept=_kept(bundle, held),
        share=len(corpus.held_out) / len(corpus.whole.requests),
        cut=corpus.past.snapshot.end,
        end=corpus.whole.snapshot.end,
        outcomes=(int(slates.clicked.sum()), int((~slates.clicked).sum())) if slates else (0, 0),
        by_user=user_scores(held, bundle.config.serving.exclude, lists["funnel"], lists["recent popularity"]),
    )


def _lists(bundle: Bundle, held: HeldOutLists) -> dict[str, Ints]:
    settings = bundle.config.serving
    recall, prerank, funnel = RecallStage(bundle), PreRankStage(bundle), Funnel(bundle)

    def recalled(query: Query) -> Candidates:
        return recall.retrieve(query, settings.recall_candidates, settings.exclude)

    systems: dict[str, Callable[[Query], Ints]] = {
        **baselines(bundle),
        "recall": lambda query: recall.retrieve(query, LIST_LENGTH, settings.exclude).best(LIST_LENGTH).items,
        "pre-rank": lambda query: prerank.score(query, recalled(query)).best(LIST_LENGTH).items,
        "funnel": lambda query: funnel.run(query, LIST_LENGTH, settings.exclude).items,
    }
    return {name: stacked([system(query) for query in held.queries]) for name, system in systems.items()}


def _list_figures(bundle: Bundle, held: HeldOutLists, lists: Ints) -> dict[str, float]:
    hits = held.wanted.hits(lists)
    return {
        f"recall@{LIST_LENGTH}": recall_at(hits, held.wanted.counts, LIST_LENGTH),
        f"ndcg@{LIST_LENGTH}": ndcg_at(hits, held.wanted.counts, LIST_LENGTH),
        "coverage": np.count_nonzero(np.unique(lists)) / bundle.catalog.listed.sum(),
    }


def baselines(bundle: Bundle) -> dict[str, Callable[[Query], Ints]]:
    history, may_repeat = bundle.snapshot.histories, bundle.config.serving.exclude == "none"
    clicks = np.bincount(history.items[history.clicked], minlength=len(bundle.catalog)).astype(float)
    return {
        "popularity": most_popular(bundle, clicks),
        "recent popularity": most_popular(bundle, log_clicks(bundle.snapshot.trends[-1])),
        **({"own frequent items": lambda query: own_items(query)[:, :LIST_LENGTH]} if may_repeat else {}),
    }


def most_popular(bundle: Bundle, popularity: Floats) -> Callable[[Query], Ints]:
    listed = np.flatnonzero(bundle.catalog.listed)
    order = listed[np.argsort(-popularity[listed], kind="stable")].astype(np.int32)

    def recommend(query: Query) -> Ints:
        history = query.history
        items = np.tile(order[: LIST_LENGTH + (history.ends - history.starts).max()], (len(query), 1))
        candidates = Candidates.recalled(items, popularity[items], Channel.GIVEN)
        return candidates.without(history.excluded(items, bundle.config.serving.exclude)).best(LIST_LENGTH).items

    return recommend


def _slate_table(bundle: Bundle, held: HeldOutSlates) -> Table:
    recall, prerank, rank = RecallStage(bundle), PreRankStage(bundle), RankStage(bundle)
    systems: dict[str, Callable[[Query, Ints], Floats]] = {
        "item click rate": lambda query, items: query.trends(items)[..., TRENDS.index("click_rate")],
        "recall": lambda query, items: recall.score(query, items).scores,
        "pre-rank": lambda query, items: prerank.score(query, recall.score(query, items)).scores,
        "ranker": lambda query, items: rank.score_slate(query, recall.score(query, items)).scores,
    }
    table, scores = {}, {name: held.scores(system) for name, system in systems.items()}
    for name in systems:
        figures = {"auc": auc(scores[name], held.clicked), "gauc": auc(scores[name], held.clicked, held.groups)}
        table[name] = {metric: value for metric, value in figures.items() if value is not None}
    if observed := held.clicked[~held.calibrating].sum():
        table["ranker"]["calibration"] = float(scores["ranker"][~held.calibrating].sum() / observed)
    return table


def _kept(bundle: Bundle, held: HeldOutLists) -> dict[str, float]:
    """What each cut keeps of the top that the next stage would choose from more."""
    settings, retriever = bundle.config.serving, bundle.recaller.retriever
    recall, prerank, rank = RecallStage(bundle), PreRankStage(bundle), RankStage(bundle)
    exact = replace(retriever, index=Index.exact(retriever.vectors, by_age(bundle.snapshot, bundle.config.channels)[0]))
    wide, exclude = settings.recall_candidates, settings.exclude
    narrow = settings.prerank_candidates if settings.prerank else wide

    def measure(query: Query) -> dict[str, float]:
        recalled = recall.retrieve(query, wide, exclude)
        students_top = prerank.cut(query, recall.retrieve(query, _DEEPER * wide, exclude), narrow).items
        rankers_top = rank.score(query, recalled).best(LIST_LENGTH).items
        return {
            "index": share_found(exact.search(query, min(_INDEX_TOP, wide), exclude).items, recalled.items),
            "recall": share_found(students_top, recalled.items),
            "pre-rank": share_found(rankers_top, prerank.cut(query, recalled, narrow).items),
            "pre-rank by recall order": share_found(rankers_top, recalled.shortlist(narrow).items),
        }

    return pl.DataFrame(map(measure, held.few_queries)).mean().row(0, named=True)

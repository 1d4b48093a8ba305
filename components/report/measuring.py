"""Takes a report's figures from one pass of the held-out users through the funnel."""

import numpy as np

from recfunnel.components.arrays import Bools, Floats, Ints, stacked
from recfunnel.components.bundle import Bundle
from recfunnel.components.evaluated import load_evaluated
from recfunnel.components.evaluation.holdout import HeldOutLists, HeldOutSlates, Wanted
from recfunnel.components.evaluation.metrics import ndcg_by_user
from recfunnel.components.evaluation.report import baselines
from recfunnel.components.evaluation.results import LIST_LENGTH, Evaluation
from recfunnel.components.job import Job
from recfunnel.components.report import counts
from recfunnel.components.report.figures import Bin, Figures, Segment
from recfunnel.components.report.importance import field_importance
from recfunnel.components.report.intervals import mean_of, rate_of
from recfunnel.components.report.passage import Passage
from recfunnel.components.stages import Stages

_BINS = 10
_CLICKS_PER_BIN = 25


def measure(job: Job) -> Figures:
    """Of the models that the job evaluated, which have not seen the held-out slice."""
    corpus = job.corpus()
    bundle = load_evaluated(job, corpus)
    passage = Passage(bundle, HeldOutLists(corpus, bundle.config.serving.exclude))
    is_head, tried = head_items(bundle), counts.try_smaller(passage)
    return Figures(
        evaluation=Evaluation.model_validate_json((job.folder / "evaluation.json").read_bytes()),
        serving=bundle.config.serving,
        stages=passage.stages(),
        segments=_segments(passage, is_head),
        head_items=is_head.sum().item(),
        head_places=is_head[passage.lists].sum() / np.count_nonzero(passage.lists),
        tried=tried,
        suggested=counts.suggest(passage, tried),
        calibration=_calibration(bundle, HeldOutSlates(corpus)) if bundle.ranker.clicks else [],
        fields=field_importance(bundle, corpus),
    )


def head_items(bundle: Bundle) -> Bools:
    """By item number: the fewest listed items that have half of all their clicks."""
    history, listed = bundle.snapshot.histories, bundle.catalog.listed
    clicks = np.bincount(history.items[history.clicked], minlength=len(listed)) * listed
    order = np.argsort(-clicks, kind="stable")
    is_head: Bools = clicks[order].cumsum() - clicks[order] < clicks.sum() / 2
    return is_head[order.argsort()]


def _segments(passage: Passage, is_head: Bools) -> dict[str, Segment]:
    """Each is a part of the later clicks, and is judged on the users who made one of those."""
    bundle, (users, items) = passage.bundle, passage.clicks
    rivals = {
        name: stacked([system(batch.query) for batch in passage.batches]) for name, system in baselines(bundle).items()
    }
    is_known = bundle.snapshot.histories[users].recent_clicks.counts > 0
    parts = {
        "all": np.ones(len(users), np.bool_),
        "known": is_known,
        "new": ~is_known,
        "head": is_head[items],
        "tail": ~is_head[items],
    }

    def segment(part: Bools) -> Segment:
        rows = np.isin(passage.users, users[part])
        wanted = Wanted(passage.users[rows], users[part], items[part])

        def quality(lists: Ints) -> Floats:
            return ndcg_by_user(wanted.hits(lists[rows]), wanted.counts, LIST_LENGTH)

        ours, theirs = quality(passage.lists), {name: quality(lists) for name, lists in rivals.items()}
        means = {name: scores.mean().item() for name, scores in theirs.items()}
        best = max(means, key=means.__getitem__)
        lead = mean_of(ours - theirs[best])
        return Segment(users=len(ours), funnel=ours.mean().item(), baseline_name=best, baseline=means[best], lead=lead)

    return {name: segment(part) for name, part in parts.items() if part.any()}


def _calibration(bundle: Bundle, held: HeldOutSlates) -> list[Bin]:
    """On the half of the users that the calibration was not fitted to."""
    stages, judged = Stages.of(bundle), ~held.calibrating
    chances = held.scores(lambda query, items: stages.rank.score_slate(query, stages.recall.score(query, items)).scores)
    chances, clicked = chances[judged], held.clicked[judged]
    bins = np.array_split(chances.argsort(), np.clip(clicked.sum() // _CLICKS_PER_BIN, 1, _BINS))
    return [
        Bin(impressions=len(rows), predicted=chances[rows].mean().item(), observed=rate_of(clicked[rows]))
        for rows in bins
    ]

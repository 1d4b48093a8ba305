"""Release checks: whether a bundle keeps the service's promises, on a sample of requests."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch

from recfunnel.components.arrays import Floats, Ints
from recfunnel.components.bundle import Bundle
from recfunnel.components.config.gates import GateSettings
from recfunnel.components.funnel import Funnel
from recfunnel.components.recall.channels import by_age
from recfunnel.components.recall.index import Index
from recfunnel.components.request import Ranking, Request
from recfunnel.validations.findings import Finding

N = 20
Packaged = Callable[[Sequence[str]], list[list[float]]]
"""The scores of each user's top `N`, from the model as it was packaged."""

_USERS = 24
_INDEX_TOP = 100
_STRANGER = "an id that no log has"


def check(funnel: Funnel, packaged: Packaged, settings: GateSettings) -> list[Finding]:
    bundle = funnel.bundle
    if broken := _not_finite(bundle):
        return [Finding(name="finite", passed=False, says=f"there are NaN or infinite numbers in its {broken}")]
    user_ids = _sample(bundle)
    requests = [*(Request(user_id) for user_id in user_ids), Request(_STRANGER), Request()]
    lists, (recallable, _) = funnel.recommend(requests, N), by_age(bundle.snapshot, bundle.config.channels)
    return [
        _promise("lists", list(_list_faults(bundle, recallable, requests, lists))),
        _promise("rank", list(_rank_faults(funnel, requests, lists))),
        _agreement(funnel.recommend(requests[: len(user_ids)], N), packaged(user_ids)),
        _index(funnel, recallable, requests, settings.min_index_kept),
        _latency(funnel, requests, settings.latency_ms),
    ]


def _not_finite(bundle: Bundle) -> str:
    retriever = bundle.recaller.retriever
    models = {"recall model": retriever.model, "student": bundle.student, "ranker": bundle.ranker}
    arrays = {name: [weights.numpy() for weights in model.state_dict().values()] for name, model in models.items()}
    arrays["item vectors"] = [retriever.vectors, bundle.student_vectors]
    return " and ".join(name for name, parts in arrays.items() if not all(map(_is_finite, parts)))


def _is_finite(values: Floats) -> bool:
    """By its extremes, which any NaN spoils, so that a table of gigabytes needs no copy."""
    return bool(np.isfinite([values.min(initial=0), values.max(initial=0)]).all())


def _sample(bundle: Bundle) -> list[str]:
    """Users from the shortest history to the longest."""
    histories = bundle.snapshot.histories
    by_length = 1 + np.argsort((histories.ends - histories.starts)[1:], kind="stable")
    places = np.unique(np.linspace(0, len(by_length) - 1, _USERS, dtype=int))
    return bundle.snapshot.users.vocabulary.ids(by_length[places])


def _list_faults(
    bundle: Bundle, recallable: Ints, requests: Sequence[Request], lists: Sequence[Ranking]
) -> Iterator[str]:
    snapshot, exclude = bundle.snapshot, bundle.config.serving.exclude
    every_item = np.arange(len(snapshot.items), dtype=np.int32)
    users = snapshot.users.vocabulary.numbers(request.user_id for request in requests)
    for barred, ranking in zip(snapshot.histories[users].excluded_of_shared(every_item, exclude), lists, strict=True):
        items, is_eligible = snapshot.items.vocabulary.numbers(ranking.item_ids), snapshot.items.listed & ~barred
        if not len(items) == len(set(ranking.item_ids)) >= min(N, is_eligible[recallable].sum()):
            yield "a list is short or repeats an item"
        if not is_eligible[items].all():
            yield "a list has an excluded or unlisted item"
        if not np.isfinite(ranking.scores).all():
            yield "a list has a score that is not finite"


def _rank_faults(funnel: Funnel, requests: Sequence[Request], lists: Sequence[Ranking]) -> Iterator[str]:
    slates = [[_STRANGER, *ranking.item_ids] for ranking in lists]
    alone = funnel.rank(requests, [slate[-1:] for slate in slates])
    for slate, ranked, one in zip(slates, funnel.rank(requests, slates), alone, strict=True):
        if sorted(ranked.item_ids) != sorted(slate) or ranked.item_ids[-1] != _STRANGER:
            yield "ranking loses an item, or puts an unknown one before a known one"
        elif not _are_close([ranked.scores[ranked.item_ids.index(slate[-1])]], one.scores):
            yield "an item's score depends on the other candidates"


def _promise(name: str, faults: Sequence[str]) -> Finding:
    says = "; ".join(dict.fromkeys(faults)) or "it keeps the service's promises"
    return Finding(name=name, passed=not faults, says=says, figures={"faults": len(faults)})


def _agreement(lists: Sequence[Ranking], packaged: Sequence[list[float]]) -> Finding:
    """Scores and not ids, since rounding may swap two items that tie."""
    differing = sum(not _are_close(ours.scores, theirs) for ours, theirs in zip(lists, packaged, strict=True))
    says = f"the MLflow model differs from the bundle for {differing} of {len(lists)} users"
    return Finding(name="packaging", passed=not differing, says=says, figures={"differing": differing})


def _are_close(ours: Sequence[float], theirs: Sequence[float]) -> bool:
    return len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=1e-3, atol=1e-3)


def _index(funnel: Funnel, recallable: Ints, requests: Sequence[Request], least: float) -> Finding:
    bundle = funnel.bundle
    retriever, wide = bundle.recaller.retriever, bundle.config.serving.recall_candidates
    index = Index.exact(retriever.vectors, recallable)
    exact = Funnel(replace(bundle, recaller=replace(bundle.recaller, retriever=replace(retriever, index=index))))
    pairs = zip(exact.recall(requests, min(_INDEX_TOP, wide)), funnel.recall(requests, wide), strict=True)
    kept = float(np.mean(np.concatenate([np.isin(top.item_ids, found.item_ids) for top, found in pairs])))
    says = f"the index finds {kept:.0%} of recall's exact top, and gates.min_index_kept is {least:g}"
    return Finding(name="index", passed=kept >= least, says=says, figures={"kept": kept})


def _latency(funnel: Funnel, requests: Sequence[Request], budget_ms: float) -> Finding:
    """The median CPU time of one thread, which other work on the machine does not stretch."""
    spent = []
    with _one_thread():
        for request in requests:
            start = time.thread_time()
            funnel.recommend([request], N)
            spent.append(time.thread_time() - start)
    median = float(np.median(spent)) * 1000
    says = f"a request takes {median:.1f} ms of CPU, and gates.latency_ms is {budget_ms:g}"
    return Finding(name="latency", passed=median <= budget_ms, says=says, figures={"ms": median})


@contextmanager
def _one_thread() -> Iterator[None]:
    """A thread that waits for its helpers spins, and that would count."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)

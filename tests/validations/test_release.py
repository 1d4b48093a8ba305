from dataclasses import replace

import numpy as np
import pytest
import torch

from recfunnel import Request
from recfunnel.api.opening import open_registry
from recfunnel.components.bundle import Bundle
from recfunnel.components.config.gates import GateSettings
from recfunnel.components.funnel import Funnel
from recfunnel.components.recall.index import Index
from recfunnel.validations import release


@pytest.fixture
def bundle(trained_project):
    registry = open_registry(trained_project.config)
    return Bundle.load(registry.original_folder(registry.get()))


def failed(funnel, packaged=None, **limits):
    def scores(user_ids):
        return [each.scores for each in (packaged or funnel).recommend([Request(id_) for id_ in user_ids], release.N)]

    return {each.name for each in release.check(funnel, scores, GateSettings(**limits)) if not each.passed}


def test_a_sound_bundle_passes_unless_it_is_too_slow(bundle):
    assert failed(Funnel(bundle)) == set()
    assert failed(Funnel(bundle), latency_ms=1e-3) == {"latency"}


def test_a_nan_weight_fails(bundle):
    with torch.no_grad():
        next(bundle.student.parameters()).view(-1)[-1] = np.nan
    assert failed(Funnel(bundle)) == {"finite"}


def test_an_index_that_loses_items_fails(bundle):
    retriever = bundle.recaller.retriever
    retriever = replace(retriever, index=Index.exact(retriever.vectors, np.arange(1, len(retriever.vectors), 2)))
    recaller = replace(bundle.recaller, retriever=retriever)
    config = bundle.config.updated(serving={"recall_candidates": 30})
    assert failed(Funnel(replace(bundle, config=config, recaller=recaller))) == {"index"}


class Forgetful(Funnel):
    def recommend(self, requests, n):
        return super().recommend(requests, n, "none")


class Short(Funnel):
    def recommend(self, requests, n):
        return super().recommend(requests, n - 1)


class Relative(Funnel):
    def rank(self, requests, item_ids):
        return [
            replace(each, scores=np.divide(each.scores, len(each.scores))) for each in super().rank(requests, item_ids)
        ]


@pytest.mark.parametrize(("kind", "name"), [(Forgetful, "lists"), (Short, "lists"), (Relative, "rank")])
def test_a_broken_promise_fails(bundle, kind, name):
    assert failed(kind(bundle)) == {name}


def test_a_package_that_answers_otherwise_fails(bundle):
    assert failed(Funnel(bundle), packaged=Forgetful(bundle)) == {"packaging"}

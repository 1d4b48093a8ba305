from itertools import combinations

import numpy as np
import pytest
import torch

from recfunnel.components.candidates import share_found
from recfunnel.components.learning.layers import pair_interactions
from recfunnel.components.recall.index import Index
from recfunnel.components.selection import Selection


def pairwise(fields):
    return sum((left @ right for left, right in combinations(fields, 2)), torch.tensor(0.0))


@pytest.mark.parametrize("count", [1, 2, 9])
def test_the_linear_form_equals_the_sum_over_pairs(count):
    fields = torch.randn(count, 8, generator=torch.Generator().manual_seed(count))
    torch.testing.assert_close(pair_interactions(fields), pairwise(fields))


@torch.inference_mode()
def test_faiss_keeps_the_order_of_the_full_formula(funnel):
    snapshot, retriever = funnel.bundle.snapshot, funnel.bundle.recaller.retriever
    model, query = retriever.model, snapshot.sample_query(4)
    items = np.flatnonzero(snapshot.items.listed)
    features = snapshot.items.features[items]
    linear = model.items.linear(features)[:, 0] + model.items.trend_terms(snapshot.trends[-1, items])
    found = retriever.index.search(model.user_vectors(query).numpy(), len(items))

    for user_fields, order in zip(model.users.fields(query), found, strict=True):
        pairs = torch.stack([pairwise([*user_fields, *fields]) for fields in model.items.fields(features)])
        in_found_order = (linear + pairs).numpy()[items.searchsorted(order)]
        assert sorted(order) == items.tolist()
        assert np.diff(in_found_order).max() < 1e-4 < np.ptp(in_found_order)


@pytest.fixture(scope="module")
def large():
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(40, 16))
    vectors, users = ((centres[rng.integers(40, size=n)] + rng.normal(size=(n, 16))).astype("f") for n in (20_001, 200))
    items = np.arange(1, len(vectors))
    return Index.approximate(vectors, items, users[:100]), Index.exact(vectors, items), users[100:]


def test_an_approximate_index_keeps_the_top_of_users_it_was_not_tuned_on(large, tmp_path):
    approximate, exact, users = large
    approximate.save(tmp_path / "index")
    assert 0.95 <= share_found(exact.search(users, 100), Index.load(tmp_path / "index").search(users, 1000)) < 1


def test_an_approximate_index_fills_any_count(large):
    approximate, _, users = large
    assert sorted(approximate.search(users[:1], 30_000)[0]) == list(range(1, 20_001))


@pytest.mark.parametrize("share", [0.001, 0.1, 0.9])
def test_an_approximate_index_finds_the_top_of_what_passes_a_filter(large, share):
    approximate, exact, users = large
    only = Selection(np.random.default_rng(0).random(20_001) < share)
    found = approximate.search(users, 100, only)
    assert only.mask[found[found > 0]].all()
    assert share_found(exact.search(users, 100, only), found) >= 0.95

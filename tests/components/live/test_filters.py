import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recfunnel.components.bundle import Bundle
from recfunnel.components.errors import UserError
from recfunnel.components.funnel import Funnel
from recfunnel.components.live.filters import ItemColumns
from recfunnel.components.request import Request
from tests.promises import filters, passes

TABLE = ItemColumns(
    pl.DataFrame(
        {
            "item_id": ["7", "7.0", "a|b"],
            "size": ["1.0", "TRUE", None],
            "stock": ["12", "n/a", "3.5"],
            "colours": ["red|blue", "blue", "red or blue"],
            "tags": [["a", "b"], None, ["b"]],
            "price": [1.0, None, 3.0],
        }
    )
)


@pytest.mark.parametrize(
    ("conditions", "rows"),
    [
        ({"item_id": "7"}, [0]),
        ({"item_id": ["a"]}, []),
        ({"size": 1}, [0]),
        ({"size": True}, [1]),
        ({"stock": {"min": 4}}, [0]),
        ({"colours": "red"}, [0]),
        ({"colours": "red|blue"}, [0]),
        ({"tags": ["a", "z"]}, [0]),
        ({"tags": []}, []),
        ({"price": ["3", 2]}, [2]),
        ({"price": {"min": 1, "max": 3}, "tags": "b"}, [0, 2]),
        ({"price": {"max": None}}, [0, 2]),
    ],
)
def test_values_match_however_they_are_spelled_but_ids_only_exactly(conditions, rows):
    assert TABLE.passing(conditions).nonzero()[0].tolist() == rows


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"prise": 1}, "did you mean 'price'"),
        ({"price": "cheap"}, "'price' takes a number"),
        ({"price": {"from": 1}}, "'min' and 'max'"),
        ({"tags": {"min": 1}}, "'tags' holds lists"),
    ],
)
def test_a_filter_that_cannot_mean_anything_is_refused(funnel, conditions, message):
    with pytest.raises(UserError, match=message):
        funnel.recommend([Request(filter=conditions)], 5)


@pytest.fixture(scope="module")
def narrow(funnel):
    """With few candidates, so that a wide filter goes through the index, and with every channel."""
    bundle = funnel.bundle
    config = bundle.config.updated(
        serving={"recall_candidates": 4, "prerank_candidates": 2},
        channels={"i2i": 2, "u2u2i": 2, "trending": 2, "new_items": 2},
    )
    models = bundle.recaller.retriever.model, bundle.student, bundle.ranker
    return Funnel(Bundle.assemble(config, bundle.snapshot, *models))


@given(draws=st.data(), n=st.integers(1, 30), exclude=st.sampled_from(["clicked", "none"]))
def test_every_channel_keeps_the_filter_and_the_page_is_full(narrow, small_shop, draws, n, exclude):
    data = small_shop.dataset()
    users = st.sampled_from(data.users["user_id"].to_list())
    requests = draws.draw(st.lists(st.builds(Request, users, filter=filters(data.items)), min_size=1, max_size=3))
    for request, ranking in zip(requests, narrow.recommend(requests, n, exclude), strict=True):
        clicked = data.events.filter(exclude == "clicked", user_id=request.user_id, clicked=True)["item_id"]
        eligible = {row["item_id"] for row in data.items.to_dicts() if passes(row, request.filter)} - set(clicked)
        assert len(set(ranking.item_ids)) == len(ranking.item_ids) == min(n, len(eligible))
        assert set(ranking.item_ids) <= eligible

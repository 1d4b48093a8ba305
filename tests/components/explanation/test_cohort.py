from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from recfunnel.components import steps
from recfunnel.components.bundle import Bundle
from recfunnel.components.errors import UserError
from recfunnel.components.explanation.cohort import explain_cohort
from recfunnel.components.explanation.events import PastEvents
from recfunnel.components.explanation.grid import ANY_USER, Grid
from recfunnel.components.explanation.picture import heat_map_svg
from recfunnel.components.explanation.results import Part
from recfunnel.components.funnel import Funnel
from recfunnel.components.log.store import EventLog
from recfunnel.components.prerank.methods import new_student
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.simulator import Shop


def with_only_recall_trained(dataset, config, folder):
    job = steps.Job(folder, config, lambda *_: None)
    dataset.save(job.dataset_folder)
    for step in (steps.build_features, steps.draw_samples, steps.train_recall):
        step(job)
    snapshot = job.corpus().whole.snapshot
    others = new_student(snapshot.schema, config).eval(), Ranker(snapshot.schema, config).eval()
    return Funnel(Bundle.assemble(config, snapshot, job.recall("recall", snapshot.schema), *others))


def test_the_heat_map_finds_the_planted_pair(tmp_path):
    """In the shop at its full size: the small one has too few clicks to learn it from."""
    shop = Shop()
    found = explain_cohort(with_only_recall_trained(shop.dataset(), shop.config(), tmp_path))
    grid = Grid.of(found.parts).among_columns()

    assert (grid.rows[0], grid.columns[0]) == (f"user.{Shop.PLANTED_PAIR[0]}", f"item.{Shop.PLANTED_PAIR[1]}")
    assert grid.cells[0][0] > 1.5 * np.sort(np.abs(grid.cells), axis=None)[-2]


@pytest.mark.parametrize("kind", ["clicks", "false-positives", "false-negatives"])
def test_the_parts_sum_to_the_gap(funnel, kind):
    found = explain_cohort(funnel, kind)
    assert sum(part.value for part in found.parts) == pytest.approx(found.score - found.reference_score)
    assert found == explain_cohort(funnel, kind)


def test_the_score_is_the_mean_of_recalls_own(funnel):
    events = PastEvents(funnel.live)
    history = events.snapshot.histories
    clicks = np.flatnonzero(history.clicked)
    query = events.query(clicks)
    scores = funnel.bundle.recaller.retriever.score(query, history.items[clicks, None]).scores

    assert explain_cohort(funnel).score == pytest.approx(scores.mean(), abs=1e-4)
    assert not (query.history.recent_clicks.times >= query.now[:, None]).any()


@pytest.mark.parametrize("count", [1, 13, 500, 10**9])
def test_the_latest_events_are_those_that_a_full_sort_gives(funnel, count):
    events = PastEvents(funnel.live)
    history = events.snapshot.histories
    skips = np.flatnonzero(~history.clicked)
    in_order = skips[np.argsort(-history.times[skips], kind="stable")]
    assert events.latest(~history.clicked, count).tolist() == in_order[:count].tolist()


def test_errors_lie_on_either_side_of_the_top(funnel):
    hits, positives, negatives = (
        explain_cohort(funnel, kind) for kind in ("clicks", "false-positives", "false-negatives")
    )
    assert negatives.score < min(hits.score, positives.score)
    assert positives.score > positives.reference_score
    assert explain_cohort(funnel, "false-negatives", n=60).size < negatives.size < hits.size
    assert explain_cohort(funnel, "false-positives", n=60).size > positives.size


def test_a_log_with_no_skips_has_false_positives_too(small_shop, tmp_path):
    dataset, config = small_shop.dataset(), small_shop.config().updated(recall={"max_epochs": 2})
    funnel = with_only_recall_trained(replace(dataset, events=dataset.events.filter("clicked")), config, tmp_path)
    positives, negatives = (explain_cohort(funnel, kind) for kind in ("false-positives", "false-negatives"))
    assert positives.reference == "what anyone clicked"
    assert positives.score > max(positives.reference_score, negatives.score)


def test_a_segment_holds_exactly_its_clicks(funnel, small_shop):
    data = small_shop.dataset()
    clicks = data.events.filter("clicked").join(data.users, on="user_id").join(data.items, on="item_id")
    wanted = clicks.filter(pl.col("age_group").is_in(["18-29", "60+"]), pl.col("tags").list.contains("eco"))
    found = explain_cohort(funnel, where={"age_group": ["18-29", "60+"], "item.tags": ["eco"]})
    assert (found.size, found.cohort) == (len(wanted), "clicks where age_group is 18-29 or 60+ and item.tags is eco")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"where": {"age": ["60+"]}}, "did you mean 'user.age_group'"),
        ({"where": {"age_group": ["ancient"]}}, "hold no clicks where age_group is ancient"),
        ({"where": {"average_order": ["much"]}}, "takes a number"),
        ({"kind": "hits"}, "one of clicks, false-positives"),
    ],
)
def test_mistakes_are_named(funnel, arguments, message):
    with pytest.raises(UserError, match=message):
        explain_cohort(funnel, **arguments)


def test_a_forgotten_user_is_in_no_cohort(bundle_folder, small_shop, tmp_path):
    clicks = small_shop.dataset().events.filter("clicked")["user_id"]
    with EventLog(f"sqlite:///{tmp_path / 'events.db'}") as log:
        log.forget(clicks[0])
        assert explain_cohort(Funnel.load(bundle_folder, log)).size == (clicks != clicks[0]).sum()


def test_a_grid_shares_a_pair_of_item_fields_between_them():
    parts = [
        Part(("user_id", "item.a"), 0.5),
        Part(("user_id", "item_id"), -2.0),
        Part(("item_id", "item.a"), 1.0),
        Part(("item.a",), 0.25),
        Part(("trend",), 3.0),
    ]
    cells = [[-2.0, 0.5, None], [0.5, 0.75, 3.0]]
    assert Grid.of(parts) == Grid(["user_id", ANY_USER], ["item_id", "item.a", "trend"], cells)
    assert Grid.of(parts).among_columns() is None


def test_names_stay_text_in_a_picture():
    picture = heat_map_svg([Part(("user.<b>", "item.a&b"), 0.0)], "<script>\x1b", ["]]>"])
    texts = {element.text for element in ElementTree.fromstring(picture)}
    assert {"user.<b>", "item.a&b", "<script> ", "]]>"} <= texts

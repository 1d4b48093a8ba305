import logging
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

from recfunnel.components import steps
from recfunnel.components.bundle import Bundle
from recfunnel.components.candidates import Candidates, Channel
from recfunnel.components.features.corpus import Corpus
from recfunnel.components.funnel import Funnel
from recfunnel.components.prerank.methods import new_student
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.recall.fm import FactorizationMachine
from recfunnel.components.request import Request
from recfunnel.components.warm.growth import Growth
from recfunnel.components.warm.start import CHOSEN_AT, Unfit, WarmStart

DAY = 86_400


@pytest.fixture(scope="module")
def dataset(small_shop):
    return small_shop.dataset()


@pytest.fixture(scope="module")
def config(shop_config):
    return shop_config.updated(recall={"max_epochs": 3}, teacher={"max_epochs": 2}, clicks={"max_epochs": 2})


def until(dataset, days_back):
    end = dataset.events["timestamp"].max() - days_back * DAY
    return replace(dataset, events=dataset.events.filter(pl.col("timestamp") <= end))


@pytest.fixture(scope="module")
def champion(dataset, config, tmp_path_factory):
    return steps.run_all(until(dataset, 6), config, tmp_path_factory.mktemp("champion"))


@pytest.fixture(scope="module")
def retrained(dataset, config, champion, tmp_path_factory):
    return steps.run_all(dataset, config, tmp_path_factory.mktemp("retrained"), start=champion)


@pytest.mark.parametrize("methods", [{}, {"teacher": {"method": "fm"}, "student": {"method": "cold"}}])
def test_grown_models_score_the_old_ids_as_before(dataset, config, corpus, methods):
    """Every id and category moves to another number."""
    config = config.updated(**methods)
    users = dataset.users.head(2).with_columns(pl.col("user_id") + "new", country=pl.lit("AT"), average_order=None)
    items = dataset.items.head(2).with_columns(pl.col("item_id") + "new", brand=pl.lit("Aa"), tags=["a"], price=None)
    tables = [
        pl.concat([new, old.reverse()], how="vertical_relaxed")
        for new, old in ((users, dataset.users), (items, dataset.items))
    ]
    old = corpus.whole.snapshot
    new = Corpus.build(replace(dataset, users=tables[0], items=tables[1]), config).whole.snapshot
    new = replace(new, schema=new.schema.model_copy(update={"clock": old.schema.clock}))
    new = replace(new, trends=old.trends[:, [0, 0, 0, *range(len(dataset.items), 0, -1)]])
    assert new.schema.items.size == old.schema.items.size + 4

    def build(schema):
        return (
            FactorizationMachine(schema, config.recall).eval(),
            new_student(schema, config).eval(),
            Ranker(schema, config).eval(),
        )

    @torch.inference_mode()
    def scores(snapshot, recall, student, ranker):
        users = snapshot.users.vocabulary.numbers(dataset.users["user_id"][:20])
        items = np.tile(snapshot.items.vocabulary.numbers(dataset.items["item_id"][:30]), (20, 1))
        query = snapshot.query_at_end(users, np.full(20, snapshot.end))
        vectors = recall.item_vectors(query.catalog[items], query.trends(items))
        found = Candidates.recalled(items, (recall.user_vectors(query)[:, None] * vectors).sum(2).numpy(), Channel.U2I)
        return np.array([found.scores, student.forward(query, found).numpy(), ranker.score(query, found).scores])

    torch.manual_seed(0)
    before, after = build(old.schema), build(new.schema)
    for source, target in zip(before, after, strict=True):
        for parameter in source.parameters():
            parameter.data.normal_(std=0.1)
        Growth.between(old, new).carry(source, target)
    assert scores(new, *after) == pytest.approx(scores(old, *before), abs=2e-3)


def test_adagrad_sums_follow_their_ids(funnel, dataset, shop_config):
    old = funnel.bundle.recaller.retriever.model
    newcomer = dataset.items.head(1).with_columns(item_id=pl.lit("new"))
    snapshot = Corpus.build(replace(dataset, items=pl.concat([newcomer, dataset.items])), shop_config).whole.snapshot
    new = FactorizationMachine(snapshot.schema, shop_config.recall)
    Growth.between(funnel.bundle.snapshot, snapshot).carry(old, new)
    count = len(dataset.items)
    assert new.items.latent.squares[1 : count + 2].tolist() == [0, *old.items.latent.squares[1 : count + 1].tolist()]


def test_a_warm_start_is_judged_on_the_later_half_of_what_is_new(champion, retrained):
    corpus, seen_until = Corpus.load(retrained.parent / "features"), Bundle.load(champion).snapshot.end
    assert seen_until + 2 * DAY < corpus.past.snapshot.end < corpus.whole.requests.times[corpus.held_out].min()


def test_a_warm_start_keeps_the_choices_and_the_true_click_rate(small_shop, dataset, champion, retrained):
    def click_rate(folder):
        users = dataset.users["user_id"].to_list()
        rankings = Funnel.load(folder).recommend([Request(user) for user in users], 5, "none")
        items = [item for ranking in rankings for item in ranking.item_ids]
        return small_shop.click_probability(np.repeat(users, 5).tolist(), items, small_shop.end).mean()

    assert Bundle.load(retrained).evaluation.choices.items() > Bundle.load(champion).evaluation.choices.items()
    assert click_rate(retrained) > 0.97 * click_rate(champion)
    assert (retrained / "recall.safetensors").read_bytes() != (champion / "recall.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("settings", "days_back", "reason"),
    [
        ({"recall": {"width": 32}}, 0, "settings"),
        ({"items": {"categorical": ["brand"]}}, 0, "fields"),
        ({}, 5.5, "too few"),
        ({}, 10, "taken out"),
    ],
)
def test_a_version_that_does_not_fit_is_not_started_from(dataset, config, champion, settings, days_back, reason):
    with pytest.raises(Unfit, match=reason):
        WarmStart.of(Bundle.load(champion), until(dataset, days_back), config.updated(**settings))


def test_a_chain_ends_when_its_choices_are_old_or_the_past_is_filled_in(dataset, config, champion):
    bundle = Bundle.load(champion)
    choices = bundle.evaluation.choices | {CHOSEN_AT: int(bundle.snapshot.end) - 6 * DAY}
    chained = replace(bundle, evaluation=bundle.evaluation.model_copy(update={"choices": choices}))
    earlier = dataset.events.with_columns(pl.col("timestamp") - 31 * DAY, pl.col("request_id") + "old")
    for start, data in ((chained, dataset), (bundle, replace(dataset, events=pl.concat([earlier, dataset.events])))):
        with pytest.raises(Unfit, match="a third"):
            WarmStart.of(start, data, config)


def test_events_taken_out_end_a_chain_but_not_those_that_roll_off(dataset, config, champion):
    bundle, events = Bundle.load(champion), dataset.events
    WarmStart.of(bundle, replace(dataset, events=events.slice(len(events) // 20)), config)
    bot = pl.col("user_id").is_in(dataset.users["user_id"].gather_every(10).implode())
    with pytest.raises(Unfit, match="taken out"):
        WarmStart.of(bundle, replace(dataset, events=events.filter(~bot)), config)


def test_new_clicks_that_all_repeat_old_ones_end_a_chain(dataset, config, champion):
    known = until(dataset, 6)
    again = known.events.filter("clicked").tail(300)
    again = again.with_columns(pl.col("timestamp") + 30 * DAY, pl.col("request_id") + "again")
    with pytest.raises(Unfit, match="could be recommended"):
        WarmStart.of(Bundle.load(champion), replace(known, events=pl.concat([known.events, again])), config)


def test_a_damaged_start_leads_to_a_training_from_scratch(dataset, config, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("recfunnel"), "propagate", True)
    job = steps.Job(tmp_path, config, lambda *_: None, start=tmp_path / "gone")
    dataset.save(job.dataset_folder)
    with caplog.at_level(logging.INFO, "recfunnel"):
        steps.build_features(job)
    assert "damaged" in caplog.text
    assert not job.choices("features")

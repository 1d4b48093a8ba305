import numpy as np
import pytest
import torch
from scipy.special import expit, logit

from recfunnel.components.config.models import TeacherSettings
from recfunnel.components.funnel import Funnel
from recfunnel.components.rank.calibration import fit_platt, fit_shift
from recfunnel.components.rank.fm import FactorizationRanker
from recfunnel.components.rank.ranker import Opinions, Ranker
from recfunnel.components.rank.stream import ClickStream
from recfunnel.components.rank.teacher import Teacher
from recfunnel.components.request import Request
from recfunnel.components.sampling.samples import Samples


@pytest.mark.parametrize("layers", [1, 2])
@torch.inference_mode()
def test_one_pass_over_packed_users_gives_the_vectors_that_are_served(corpus, shop_config, layers):
    samples, teacher = (
        Samples.draw(corpus.past, shop_config),
        Teacher(corpus.schema, TeacherSettings(layers=layers)),
    )
    stream = ClickStream(samples)
    tokens, chosen, places = stream.read(stream.windows(shift=7))
    assert sorted(chosen) == list(range(len(samples.positives)))

    query = corpus.past.query(samples.positives.requests[chosen])
    packed = teacher.eval().user_vectors(query, teacher.encode(tokens, query.catalog).flatten(0, 1)[places])
    fits_its_window = query.history.recent_clicks.counts <= places % tokens.items.shape[1]
    assert fits_its_window.mean() > 0.5
    torch.testing.assert_close(packed[fits_its_window], teacher.user_vectors(query)[fits_its_window])


def test_platt_scaling_undoes_a_known_distortion():
    rng = np.random.default_rng(0)
    truth = rng.normal(-1, 1.5, 100_000)
    np.testing.assert_allclose(fit_platt(2 * truth + 1, rng.random(len(truth)) < expit(truth)), [0.5, -0.5], atol=0.03)


def test_a_shift_makes_predicted_clicks_equal_observed():
    assert fit_shift(np.zeros(4), np.array([True, True, True, False])) == pytest.approx(np.log(3))


@torch.inference_mode()
def test_position_is_learned_but_cannot_change_a_served_score(bundle_folder):
    funnel = Funnel.load(bundle_folder)
    tower, items = funnel.bundle.ranker.clicks, funnel.bundle.catalog.vocabulary.ids(np.arange(1, 9))
    first, last = tower.position_terms(np.array([[1.0, 8.0]]))[0]
    assert first > last + 0.2
    before = funnel.rank([Request()], [items])
    tower.positions.weight.normal_()
    assert funnel.rank([Request()], [items]) == before


@torch.inference_mode()
def test_the_fm_ranker_is_the_full_formula(corpus):
    torch.manual_seed(0)
    model, query, items = (
        FactorizationRanker(corpus.schema).eval(),
        corpus.past.snapshot.sample_query(3),
        np.arange(1, 7).reshape(3, 2),
    )
    for table in (model.users.latent, model.users.histories, model.user_weights, model.items.linear):
        table.weight.normal_(std=0.3)
    query.fields.numbers[:, [0, -1]] = 0  # No click model sees the id or the gap.
    features = query.catalog[items]
    fields = torch.cat([model.users.fields(query)[:, None].expand(-1, 2, -1, -1), model.items.fields(features)], dim=2)
    pairs = (fields @ fields.mT).triu(diagonal=1).sum(dim=(2, 3))
    linear = model.user_weights(query.fields) + model.items.linear(features)[..., 0]
    expected = logit(corpus.schema.click_rate) + linear + pairs
    torch.testing.assert_close(model(query, items, query.crosses(items)), expected, atol=1e-4, rtol=1e-4)


def test_the_popularity_penalty_takes_its_share_of_log_clicks(corpus, shop_config):
    opinions = Opinions(*np.array([[4.0], [2.0], [-1.0], [3.0]]))
    ranker = Ranker(corpus.schema, shop_config.updated(blend={"popularity_penalty": 0.5, "click_weight": 2}))
    ranker.recall_share.fill_(0.25)
    assert ranker.blend(opinions) == 0.75 * 4 + 0.25 * 2 - 0.5 * 3 + 2 * -1

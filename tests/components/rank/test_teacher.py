import numpy as np
import pytest
import torch
from scipy.special import expit

from recfunnel.components.config.models import TeacherSettings
from recfunnel.components.funnel import Funnel
from recfunnel.components.rank.calibration import fit_platt
from recfunnel.components.rank.teacher import Teacher
from recfunnel.components.rank.teacher_training import ClickStream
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
    np.testing.assert_allclose(
        fit_platt(2 * truth + 1, rng.random(len(truth)) < expit(truth)), [0.5, -0.5], atol=0.03
    )


@torch.inference_mode()
def test_position_is_learned_but_cannot_change_a_served_score(bundle_folder):
    funnel = Funnel.load(bundle_folder)
    tower, items = funnel.bundle.ranker.clicks, funnel.bundle.catalog.vocabulary.ids(np.arange(1, 9))
    first, last = tower.position_terms(np.array([[1.0, 8.0]]))[0]
    assert first > last + 0.2
    before = funnel.rank([Request()], [items])
    tower.positions.weight.normal_()
    assert funnel.rank([Request()], [items]) == before

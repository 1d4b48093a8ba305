import numpy as np
import pytest

from recfunnel.components import steps
from recfunnel.components.rank.clicks import ClickCourse
from recfunnel.components.rank.teacher_training import TeacherCourse
from recfunnel.components.recall.training import RecallCourse
from recfunnel.components.sampling.samples import Samples
from recfunnel.components.steps import budget
from recfunnel.components.steps.lab import Lab

COURSES = {"recall": RecallCourse, "teacher": TeacherCourse, "clicks": ClickCourse}


@pytest.mark.parametrize(("affordable", "epochs", "share"), [(100, 24, 1), (3.5, 3, 1), (2, 2, 1), (0.5, 2, 0.25)])
def test_an_epoch_is_cut_only_where_two_would_exceed_the_budget(
    corpus, shop_config, monkeypatch, affordable, epochs, share
):
    samples = Samples.draw(corpus.past, shop_config)
    for limits in (budget._BUDGETS, budget._CEILINGS):
        monkeypatch.setitem(limits, "recall", int(affordable * len(samples.positives)))
    lab = Lab(None, shop_config, corpus, samples, np.random.default_rng(0))
    assert lab.budget("recall") == budget.Budget(epochs, pytest.approx(share, abs=0.001))
    taken = sum(map(len, lab.recall_course(None).batches()))
    assert taken / len(samples.positives) == pytest.approx(share, abs=0.02)


def test_no_step_of_a_training_goes_over_a_whole_log_that_is_beyond_the_budgets(
    small_shop, shop_config, tmp_path, monkeypatch
):
    taken = []
    for stage, course in COURSES.items():
        monkeypatch.setitem(budget._BUDGETS, stage, 1)
        monkeypatch.setitem(budget._CEILINGS, stage, 1)
        monkeypatch.setattr(course, "loss", lambda *call, loss=course.loss: taken.append(type(call[0])) or loss(*call))
    steps.run_all(small_shop.dataset(), shop_config.updated(mining={"rounds": 0}), tmp_path)
    # One batch in each of two epochs, and in the refit's one or two.
    assert [taken.count(course) for course in COURSES.values()] == [3, 3, 4]

import signal
import time
from dataclasses import replace

import pytest

import recfunnel
from recfunnel.api.opening import open_project, open_registry
from recfunnel.components.config import load_config
from recfunnel.flows.tuning import search, settings
from recfunnel.flows.tuning.space import STAGES
from tests.projects import Workspace, finish

RECALL = STAGES[0]
NO_HURRY = 3600


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """A project, its config as it was, and the result of tuning it."""
    project = Workspace.of_a_small_shop(tmp_path_factory.mktemp("tuned") / "shop")
    before = load_config(project.config)
    return project, before, recfunnel.tune(project.config, minutes=60, trials=3)


@pytest.fixture
def stalled(tuned, tmp_path):
    """A project whose recall is too slow to learn anything."""
    project = tuned[0].copy_to(tmp_path / "copy")
    settings.write(project.config, {"recall.embedding_rate": 1e-6, "recall.learning_rate": 1e-6})
    return project


def trials_of(project):
    """The runs nested in the latest tuning, by name."""
    client = open_registry(project.config).client
    experiments = [client.get_experiment_by_name("recfunnel").experiment_id]
    parent = client.search_runs(experiments, "run_name = 'tune'")[0]
    runs = client.search_runs(experiments, f"tags.`mlflow.parentRunId` = '{parent.info.run_id}'")
    return {run.info.run_name: run for run in runs}


def trying(*rates):
    """The recall stage with a dial that gives these embedding rates, whatever the search asks for."""
    values = iter(rates)
    return replace(RECALL, models={"recall": {"recall.embedding_rate": lambda *_: next(values)}})


def tune(project, stage, trials, seconds=NO_HURRY):
    return search.tune(open_project(project.config), time.monotonic() + seconds, trials, [stage])


def test_trials_are_nested_runs_and_nothing_is_registered_or_left(tuned):
    project, _, result = tuned
    assert trials_of(project).keys() == {f"{stage}-{n}" for stage in ("recall", "teacher") for n in range(3)}
    assert (result.untuned, result.interrupted) == ([], False)
    assert recfunnel.status(project.config).versions == []
    assert not {"job", "trials"} & {path.name for path in (project.folder / ".recfunnel").iterdir()}


@pytest.mark.parametrize(("stage", "model"), [(stage, model) for stage in STAGES for model in stage.models])
def test_a_model_starts_from_the_current_settings_and_gets_its_best(tuned, stage, model):
    project, before, result = tuned
    trials = [trials_of(project)[f"{stage.name}-{number}"].data for number in range(3)]
    first, best = trials[0], max(trials, key=lambda trial: trial.metrics[f"{model}/score"])
    assert result.models[model].before == first.metrics[f"{model}/score"]
    assert result.models[model].after == best.metrics[f"{model}/score"]
    for key in stage.models[model]:
        assert float(first.params[key]) == settings.value_of(before, key)
        assert float(best.params[key]) == settings.value_of(load_config(project.config), key)


def test_the_changes_reported_are_all_that_changed(tuned):
    project, before, result = tuned
    was, now = ({key: change[side] for key, change in result.changes.items()} for side in (0, 1))
    assert settings.applied(before, now) == load_config(project.config)
    assert settings.applied(before, was) == before


def test_the_search_goes_on_after_a_trial_diverges(stalled):
    result = tune(stalled, trying(1e30, 0.07), trials=3)
    assert trials_of(stalled)["recall-1"].info.status == "FAILED"
    assert result.changes == {"recall.embedding_rate": (1e-6, 0.07)}
    assert result.models["recall"].gain > 0


def test_a_model_that_the_config_leaves_out_is_not_tuned(stalled):
    settings.write(stalled.config, {"teacher.method": "fm"})
    result = recfunnel.tune(stalled.config, minutes=60, trials=2)
    assert (result.models.keys(), result.untuned) == ({"recall", "clicks"}, [])


def test_a_tie_leaves_the_config_alone(stalled):
    text = stalled.config.read_text()
    result = tune(stalled, trying(1e-6), trials=2)
    assert (result.changes, result.models["recall"].trials) == ({}, 2)
    assert stalled.config.read_text() == text


def test_the_time_limit_ends_a_trial_that_would_not(stalled):
    def endless(job):
        while True:
            job.report("recall", 1, {"validation": 0.0})
            time.sleep(0.1)

    began = time.monotonic()
    result = tune(stalled, replace(RECALL, step=endless), trials=None, seconds=4)
    assert 4 < time.monotonic() - began < 30
    assert (result.models, result.untuned) == ({}, ["recall"])


@pytest.mark.parametrize(("trial_seconds", "given"), [(10, 600), (200, 600), (400, 1800)])
def test_on_a_large_log_the_time_goes_to_one_stage_and_not_to_none(trial_seconds, given):
    assert RECALL.time_given(1800, trial_seconds) == given


def test_an_interrupt_keeps_the_best_so_far(stalled):
    def interrupted_at_last(job):
        if job.config.recall.embedding_rate == 0.05:
            signal.raise_signal(signal.SIGINT)
        RECALL.step(job)

    result = tune(stalled, replace(trying(0.07, 0.05), step=interrupted_at_last), trials=None)
    assert result.interrupted
    assert result.changes["recall.embedding_rate"].now == 0.07
    assert load_config(stalled.config).recall.embedding_rate == 0.07


def test_ctrl_c_prints_the_result_so_far(stalled):
    process = stalled.start("tune", "--minutes", 60)
    assert any("recall-1" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    result = finish(process)
    assert result.returncode == 130
    assert "recall" in result.stdout


@pytest.mark.parametrize("limits", [{"minutes": 0}, {"minutes": float("nan")}, {"minutes": 1, "trials": 1}])
def test_limits_that_allow_no_search_are_refused(limits):
    with pytest.raises(recfunnel.UserError, match="more than 0 minutes"):
        recfunnel.tune(**limits)

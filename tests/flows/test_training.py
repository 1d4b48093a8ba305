"""Resuming."""

import multiprocessing
import os
import signal
import time

import pytest

import recfunnel
from recfunnel.api.opening import open_project, open_registry
from recfunnel.components import steps
from recfunnel.components.data.loading import load_dataset
from recfunnel.components.log.records import Event
from recfunnel.components.log.store import EventLog
from recfunnel.flows import release, tasks, training
from recfunnel.flows.dataset import with_log
from recfunnel.flows.running import launch
from tests.flows.helpers import add_events
from tests.flows.test_train import STEPS


def begin(project, **options):
    registry = open_registry(project.config)
    export = load_dataset(registry.project.config, project.folder)
    return training.read_log(registry, export, **{"full": False} | options)


def click(project, user_id):
    with EventLog(open_project(project.config).log_url) as log:
        log.add_events([Event(user_id, "some item", clicked=True, time=time.time() - 7200)])


def configure(project, text):
    project.config.write_text(project.config.read_text() + text)


@pytest.fixture
def killed(project_copy):
    """A project on a live site, and its training that got as far as the features."""
    add_events(project_copy)
    click(project_copy, "early")
    unfinished = begin(project_copy)
    unfinished.progress.finished.append("build features")
    unfinished.save()
    return project_copy, unfinished


def forget(project, _):
    with EventLog(open_project(project.config).log_url) as log:
        log.forget("early")


def come_back_tomorrow(project, monkeypatch):
    click(project, "late")
    monkeypatch.setattr(training, "_LOG_KEEPS_SECONDS", 0)


@pytest.mark.parametrize(
    "change",
    [
        lambda project, _: add_events(project),
        lambda project, _: configure(project, "[training]\nseed = 1\n"),
        forget,
        come_back_tomorrow,
    ],
    ids=["files", "settings", "a forgotten user", "a log that is hours newer"],
)
def test_other_inputs_reuse_nothing(killed, change, monkeypatch):
    project, unfinished = killed
    (unfinished.job.folder / "left over").touch()
    change(project, monkeypatch)
    again = begin(project)
    assert (again.progress.finished, (again.job.folder / "left over").exists()) == ([], False)
    assert again.registry.client.get_run(unfinished.run_id).info.status == "KILLED"


def test_other_code_is_other_inputs(trained_project, tmp_path, monkeypatch):
    config = open_project(trained_project.config).config
    dataset = load_dataset(config, trained_project.folder)
    monkeypatch.setattr(release.packaging, "PACKAGE", tmp_path)
    (tmp_path / "components").mkdir()
    fingerprints = set()
    for source in ("rate = 1", "rate = 2"):
        (tmp_path / "components" / "model.py").write_text(source)
        fingerprints.add(release.fingerprint_of(dataset, config))
    assert len(fingerprints) == 2


def test_a_grown_log_and_settings_that_shape_no_bundle_do_not_stop_a_resume(killed):
    project, unfinished = killed
    click(project, "late")
    configure(project, '[schedules]\ntrain = ""\n[gates]\nmin_users = 7\n')
    again = begin(project)
    assert (again.run_id, again.progress.finished) == (unfinished.run_id, ["build features"])


def test_only_a_routine_retrain_starts_from_the_champion(killed):
    project, routine = killed
    assert routine.job.start == routine.registry.original_folder(routine.registry.get())
    full = begin(project, full=True)
    assert (full.job.start, full.progress.finished) == (None, [])
    configure(project, "[training]\nseed = 1\n")
    assert begin(project).job.start is None


def test_a_damaged_champion_is_not_started_from(killed):
    project, routine = killed
    (routine.job.start / "recall.safetensors").write_text("damaged")
    assert begin(project).job.start is None


def test_a_second_failure_starts_afresh(killed):
    project, first = killed
    for attempt, finished in ((lambda: first, ["build features"]), (lambda: begin(project), [])):
        with pytest.raises(ZeroDivisionError), attempt().until_done():
            _ = 1 / 0
        assert begin(project).progress.finished == finished


def train_until(fatal, config, api, started):
    """The worst moment for a kill: the step has done its work, and that is not yet on record."""

    class Deadly(tasks.Task):
        def __call__(self, *args, **kwargs):
            started.put(self.name)
            result = super().__call__(*args, **kwargs)
            if self.name == fatal:
                os.kill(os.getpid(), signal.SIGKILL)
            return result

    os.environ["PREFECT_API_URL"], tasks.Task = api, Deadly
    recfunnel.train(config, full=True)


@pytest.mark.slow
def test_a_kill_at_each_step_leaves_a_champion_and_repeats_no_finished_step(project_copy, tmp_path):
    add_events(project_copy)
    registry = open_registry(project_copy.config)
    project, resumable = registry.project, STEPS[STEPS.index("build features") : STEPS.index("build bento")]
    processes = multiprocessing.get_context("forkserver")  # So that the libraries are imported only once.
    processes.set_forkserver_preload([__name__, "recfunnel.flows.train", "recfunnel.validations.data.suites"])
    with launch.prefect_api(project) as wait_for_url:
        for place, fatal in enumerate([*STEPS, None]):
            started = processes.SimpleQueue()
            attempt = processes.Process(target=train_until, args=[fatal, project.config_path, wait_for_url(), started])
            attempt.start()
            attempt.join()
            assert attempt.exitcode == (-signal.SIGKILL if fatal else 0)
            ran = list(iter(lambda: None if started.empty() else started.get(), None))  # noqa: B023
            assert [name for name in ran if name in resumable] == [
                name for name in STEPS[max(place - 1, 0) : place + 1] if name in resumable
            ]
            assert recfunnel.load(project.config_path).bundle.evaluation
            assert registry.get().number == (1 if place < STEPS.index("admit") else 2)

    assert [(each.version, each.decision) for each in registry.decisions()] == [(1, "promoted"), (2, "promoted")]
    assert [run.info.status for run in registry.client.search_runs(["1"])] == ["FINISHED", "FINISHED"]
    dataset = with_log(project, load_dataset(project.config, project.root))
    unbroken = steps.run_all(dataset, project.config, tmp_path / "unbroken")
    for weights in unbroken.glob("*.safetensors"):
        assert weights.read_bytes() == (registry.original_folder(registry.get(2)) / weights.name).read_bytes()

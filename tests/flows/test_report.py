"""The report that training leaves, and the command that draws it again."""

import logging

import pytest

from recfunnel import report
from recfunnel.api.opening import open_registry
from recfunnel.components.errors import UserError
from recfunnel.components.job import Job
from recfunnel.flows.gates import overrides
from recfunnel.flows.report import FIGURES, PAGE, read_report, write_report
from recfunnel.serving.lineup import NAME
from tests.flows.helpers import from_prefect
from tests.flows.sites import Site


def test_training_logs_the_page_and_summarises_it_in_prefect(trained_project, tmp_path):
    registry = open_registry(trained_project.config)
    version = registry.get(1)
    registry.client.download_artifacts(version.run_id, PAGE, str(tmp_path))
    html = (tmp_path / PAGE).read_text()
    assert "Version 1 is the champion" in html
    assert "<polyline" in html

    [(summary,)] = from_prefect(trained_project, "SELECT data FROM artifact WHERE key LIKE 'report-%'")
    assert "Version 1 is the champion" in summary
    assert "Candidate counts" in summary


def test_the_command_writes_the_champions_page(project_copy):
    assert "report-v1.html" in project_copy.succeed("report").stdout
    assert "Version 1 is the champion" in (project_copy.folder / "report-v1.html").read_text()


def test_it_is_drawn_with_the_newest_verdict(project_copy):
    site = Site(project_copy)
    registry = site.registry
    site.visit()
    assert site.admit(seed=1) == [(2, "challenger")]
    on_trial = read_report(registry, 2)
    assert (on_trial.role, on_trial.predecessor.version) == ("on trial", 1)
    assert read_report(registry).version == 1

    overrides.promote(registry, 2)
    promoted, first = read_report(registry), read_report(registry, 1)
    assert (promoted.role, promoted.predecessor.version) == ("serving", 1)
    assert (first.role, first.predecessor) == ("not serving", None)

    overrides.roll_back(registry)
    html = report(project_copy.config, version=2, out=project_copy.folder / "second.html").read_text()
    assert "Version 2 was rolled back" in html
    assert "Against the champion, version 1" in html

    registry.client.set_model_version_tag(NAME, "2", "pruned", "true")
    assert "files were deleted" in read_report(registry, 2).verdict


def test_a_curve_that_began_again_after_a_kill_shows_only_the_last_attempt(project_copy):
    registry = open_registry(project_copy.config)
    assert len(read_report(registry).curves["recall/loss"]) == 2
    registry.client.log_metric(registry.get(1).run_id, "recall/loss", 7.0, step=1)
    assert read_report(registry).curves["recall/loss"] == {1: 7.0}


def test_a_failure_is_a_warning_and_later_a_clear_refusal(project_copy, tmp_path, caplog):
    registry = open_registry(project_copy.config)
    next(registry.project.state.rglob(FIGURES)).unlink()
    with caplog.at_level(logging.WARNING):
        write_report(registry, registry.get(1), Job(tmp_path / "no job", registry.project.config, print))
    assert "does not affect the version" in caplog.text
    with pytest.raises(UserError, match="Version 1 has no report"):
        report(project_copy.config)


@pytest.mark.parametrize(
    ("given", "said"),
    [({"version": 9}, "no version 9"), ({"out": "missing/a.html"}, "Cannot write"), ({"out": "."}, "Cannot")],
)
def test_a_mistake_gets_a_message(trained_project, tmp_path, monkeypatch, given, said):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=said):
        report(trained_project.config, **given)

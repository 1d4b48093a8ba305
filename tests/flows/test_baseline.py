from dataclasses import replace

import polars as pl
import pytest

from recfunnel import UserError
from recfunnel.components.data.loading import load_dataset
from recfunnel.flows.gates import baseline
from tests.flows.sites import Site


@pytest.fixture
def site(project_copy):
    return Site(project_copy)


@pytest.fixture
def export(site):
    return load_dataset(site.registry.project.config, site.registry.project.root)


def test_changed_data_is_refused_until_it_is_accepted(site, export):
    registry, in_cents = site.registry, replace(export, items=export.items.with_columns(pl.col("price") * 100))
    baseline.keep_baseline(registry, site.first.run_id, baseline.check_data(registry, export))
    with pytest.raises(UserError, match=r"(?s)'price' in items has changed.*--accept-data"):
        baseline.check_data(registry, in_cents)
    baseline.keep_baseline(registry, site.first.run_id, baseline.check_data(registry, in_cents, accept=True))
    baseline.check_data(registry, in_cents)
    with pytest.raises(UserError, match="'price'"):
        baseline.check_data(registry, export)


def test_an_export_that_has_stopped_growing_is_reported_until_it_grows(site, export):
    earlier = replace(export, events=export.events.head(-100))
    assert [baseline.note_export(site.registry, earlier) for _ in range(2)] == [None, None]
    site.set(drift={"stalled_hours": 0})
    assert "stopped growing" in site.status.notes[0]
    assert baseline.note_export(site.registry, export) is None
    assert site.status.notes == []

"""Data checks against the last good run, and the watch on an export that has stopped growing."""

import logging
import time

from pydantic import BaseModel

from recfunnel.components.columns import TIME
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.data.times import format_time
from recfunnel.components.durations import HOUR
from recfunnel.components.errors import UserError
from recfunnel.flows.registry import Registry
from recfunnel.validations import drift
from recfunnel.validations.profile import Profile

logger = logging.getLogger(__name__)

_PROFILE = "data_profile.json"
_EXPORT_TAG = "export"


class _Growth(BaseModel):
    """The export's newest event, and the wall-clock times at which that was first and last seen."""

    end: float
    first_seen: float
    last_seen: float


def check_data(registry: Registry, export: Dataset, *, accept: bool = False) -> Profile:
    """`export` is the files alone. Raises if it differs from that of the newest version, unless told to accept it."""
    config, baseline = registry.project.config, _baseline(registry)
    if baseline and (faults := drift.faults(export, baseline, config)):
        if not accept:
            advice = "Mend the export or, if the change is real, run `recfunnel train --accept-data`."
            raise UserError("\n  ".join(["The data differs from that of the last good run:", *faults]) + f"\n{advice}")
        for fault in faults:
            logger.warning("  Accepted: %s", fault)
    profile = Profile.of(export, config)
    if baseline and profile.end <= baseline.end:
        logger.info("  The export has not grown: its newest event is from %s.", format_time(profile.end))
    note_export(registry, export)
    return profile


def keep_baseline(registry: Registry, run_id: str, profile: Profile) -> None:
    """It counts once the run has made a version."""
    registry.keep(run_id, _PROFILE, profile)


def note_export(registry: Registry, export: Dataset) -> str | None:
    """Remember how far the export goes, and say so if it has stalled."""
    end, now, known = export.events[TIME][-1], time.time(), _growth(registry)
    first_seen = known.first_seen if known and known.end == end else now
    growth = _Growth(end=end, first_seen=first_seen, last_seen=now)
    registry.client.set_experiment_tag(registry.experiment().experiment_id, _EXPORT_TAG, growth.model_dump_json())
    return stalled_export(registry)


def stalled_export(registry: Registry) -> str | None:
    growth = _growth(registry)
    if growth and growth.last_seen - growth.first_seen > registry.project.config.drift.stalled_hours * HOUR:
        since, end = format_time(growth.first_seen), format_time(growth.end)
        return f"The export has stopped growing: since {since}, its newest event has been that of {end}."
    return None


def _growth(registry: Registry) -> _Growth | None:
    tags = registry.experiment().tags
    return _Growth.model_validate_json(tags[_EXPORT_TAG]) if _EXPORT_TAG in tags else None


def _baseline(registry: Registry) -> Profile | None:
    profiles = (registry.kept(version.run_id, _PROFILE, Profile) for version in reversed(registry.versions()))
    return next(filter(None, profiles), None)

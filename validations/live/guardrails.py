"""Faults that end an experiment at once, whatever the clicks say."""

from math import log

from scipy.special import bdtrc

from recfunnel.components.config.gates import GateSettings
from recfunnel.components.log.traffic import Health
from recfunnel.validations.live.statistics import mismatch

# Guardrails are read every few minutes for two weeks, so each reading must almost never raise a false alarm.
_FALSE_ALARM = 1e-6
_MIN_TIMED = 200


def uneven_split(champion: int, challenger: int, settings: GateSettings) -> str | None:
    if mismatch(champion, challenger) > log(settings.mismatch_odds):
        return (
            f"the champion has {champion:,} users and the challenger {challenger:,}, which an even split would not "
            "give: one arm's responses are being lost"
        )
    return None


def breach(champion: Health, challenger: Health, settings: GateSettings) -> str | None:
    """Each limit is relative to the champion, so that a bad hour for both arms blames neither."""
    usual = champion.failed / max(champion.responses, 1)
    allowed = _error_ceiling(champion) + settings.max_extra_errors
    if challenger.failed and allowed < 1 and bdtrc(challenger.failed - 1, challenger.responses, allowed) < _FALSE_ALARM:
        return (
            f"{challenger.failed:,} of the challenger's {challenger.responses:,} responses failed, "
            f"against {usual:.1%} of the champion's"
        )
    limit = max(champion.p95_seconds * settings.max_slowdown, settings.latency_ms / 1000)
    if min(champion.responses, challenger.responses) >= _MIN_TIMED and challenger.p95_seconds > limit:
        return (
            f"one in 20 of the challenger's responses takes over {challenger.p95_seconds * 1000:.0f} ms, "
            f"against the champion's {champion.p95_seconds * 1000:.0f} ms"
        )
    return None


def _error_ceiling(arm: Health) -> float:
    """The arm's error rate at its highest, since it is only estimated."""
    return float((arm.failed + 3 * arm.failed**0.5) / max(arm.responses, 1))

"""What Prometheus sees. Each worker counts in files, which a scrape of any of them adds up."""

from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess

_SECONDS = (0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1, 5)

REQUESTS = Counter("recfunnel_requests", "Requests, by status.", ["route", "status"])
ANSWER_SECONDS = Histogram(
    "recfunnel_answer_seconds", "Time from arrival to answer.", ["route", "version", "arm"], buckets=_SECONDS
)
STAGE_SECONDS = Histogram("recfunnel_stage_seconds", "Time in a stage.", ["stage", "version", "arm"], buckets=_SECONDS)
STAGE_FAILURES = Counter("recfunnel_stage_failures", "Answers made without a stage.", ["stage", "version", "arm"])
EVENTS = Counter("recfunnel_events", "Events stored.")
LOST_RESPONSES = Counter("recfunnel_lost_responses", "Answers whose exposures could not be logged.")
SWAPS = Counter("recfunnel_swaps", "Changes of what is served.")
SWAP_FAILURES = Counter("recfunnel_swap_failures", "Failures to read the registry or to load a bundle.", ["cause"])


@cache
def of_stage(stage: str, version: int, arm: str) -> Histogram:
    """Finding a series by its labels takes longer than counting in it."""
    return STAGE_SECONDS.labels(stage, version, arm)


def exposition() -> bytes:
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)

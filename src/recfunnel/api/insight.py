"""Seeing what a version does, and why."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from recfunnel.api.answers import load
from recfunnel.api.opening import DEFAULT_CONFIG, open_project
from recfunnel.components.request import Request, Scalar

if TYPE_CHECKING:
    from recfunnel.components.config.serving import Exclude
    from recfunnel.components.explanation.results import CohortExplanation, CohortKind, Explanation


def explain(
    user: str | Request | None,
    item_id: str,
    config: str | Path = DEFAULT_CONFIG,
    *,
    n: int = 20,
    exclude: Exclude | None = None,
    version: int | None = None,
) -> Explanation:
    """An item's score and fate. `user` is an id, None for an anonymous visitor, or a whole request."""
    request = user if isinstance(user, Request) else Request(user)
    funnel = load(config, version)
    from recfunnel.components.explanation import single

    return single.explain(funnel, request, item_id, n, exclude)


def explain_cohort(
    kind: CohortKind = "clicks",
    config: str | Path = DEFAULT_CONFIG,
    *,
    where: Mapping[str, Scalar | Sequence[Scalar]] | None = None,
    n: int = 20,
    version: int | None = None,
) -> CohortExplanation:
    """What sets a cohort's scores apart. `where` maps columns of the users or items to a value, or to several."""
    segment = {name: [given] if isinstance(given, Scalar | int) else given for name, given in (where or {}).items()}
    funnel = load(config, version)
    from recfunnel.components.explanation import cohort
    from recfunnel.flows.cluster import workers_of

    with workers_of(open_project(config)) as workers:
        return cohort.explain_cohort(funnel, kind, segment, n, workers)

"""A version that becomes live may have missed refreshes, and would bring back withdrawn items until the next."""

import logging

from recfunnel.components.errors import UserError
from recfunnel.flows.registry import Registry
from recfunnel.serving.lineup import CHALLENGER, CHAMPION, NAME

logger = logging.getLogger(__name__)

_SEEN_TAG = "live"


def catch_up(registry: Registry) -> None:
    """Refresh if a newly live version has older data than another. It is tried once: the schedule is the retry."""
    aliases, tags = registry.aliases_and_tags()
    live = {str(aliases[role]) for role in (CHAMPION, CHALLENGER) if role in aliases}
    if live == (seen := set(tags.get(_SEEN_TAG, "").split())):
        return
    registry.client.set_registered_model_tag(NAME, _SEEN_TAG, " ".join(sorted(live)))
    data = {str(version.number): registry.data_of(version) for version in registry.versions() if not version.pruned}
    newest = max(data.values(), key=lambda each: each.read_at)
    if any(data[number].fingerprint != newest.fingerprint for number in (live - seen) & data.keys()):
        try_refresh(registry)


def try_refresh(registry: Registry) -> None:
    """An alias has moved and stays moved: broken data may be the very reason for it."""
    from recfunnel.flows.refresh import refresh

    try:
        refresh(registry.project)
    except UserError as error:
        logger.warning("The new version serves its old items and histories, as it cannot be refreshed. %s", error)

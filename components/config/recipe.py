"""The settings that make a model what it is, apart from its data."""

import hashlib
import json
from typing import Any

from recfunnel.components.config import Config
from recfunnel.components.config.models import ModelSettings

_TABLE = {"categorical", "numeric", "lists"}
_RECIPE: dict[str, Any] = {
    **dict.fromkeys([*ModelSettings.model_fields, "channels", "rerank"], True),
    "events": {"label", "request", "position", "dwell", "score", "disliked", "context"},
    "users": _TABLE,
    "items": _TABLE,
    "serving": {"exclude", "recall_candidates", "prerank_candidates", "prerank"},
}


def recipe_of(config: Config) -> str:
    """A digest. Defaults are left out, so that an upgrade which adds a setting changes no recipe."""
    settings = config.model_dump(mode="json", include=_RECIPE, exclude_defaults=True)
    chosen = {section: values for section, values in settings.items() if values}
    return hashlib.sha256(json.dumps(chosen, sort_keys=True).encode()).hexdigest()[:12]


def with_recipe(config: Config, donor: Config) -> Config:
    """`donor`'s recipe, with `config`'s paths, gates, schedules and log."""
    ours, theirs = config.model_dump(), donor.model_dump()
    for section, values in donor.model_dump(include=_RECIPE).items():
        ours[section] = values and (ours[section] or theirs[section]) | values
    return Config.model_validate(ours)

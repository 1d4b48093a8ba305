"""What the chosen methods need of the data, checked before any training."""

import numpy as np

from recfunnel.components.config import Config
from recfunnel.components.errors import UserError
from recfunnel.components.features.timeline import Timeline
from recfunnel.components.live.filters import require_column


def check_needs(config: Config, timeline: Timeline) -> None:
    has_impressions, scores = timeline.snapshot.schema.has_impressions, timeline.outcomes.scores
    has_chances = not np.isnan(scores).all() and not ((scores < 0) | (scores > 1)).any()
    events, sampling, distillation = config.events, config.sampling, config.distillation
    item_columns, user_columns = (table.features if table else () for table in (config.items, config.users))
    skips = "a log with skipped impressions (events.label)"
    needs = [
        (sampling.min_dwell_ms, "sampling.min_dwell_ms", events.dwell, "events.dwell"),
        (sampling.skips == "above_click", "sampling.skips", events.request, "events.request"),
        (sampling.skips == "above_click", "sampling.skips", has_impressions, skips),
        (sampling.skipped, "sampling.skipped", has_impressions, skips),
        (sampling.same_field, "sampling.same_field", sampling.same_field in item_columns, "a feature of [items]"),
        (distillation.method in ("impressions", "joint"), "distillation.method", has_impressions, skips),
        (distillation.scores == "log", "distillation.scores", has_chances, "events.score, holding probabilities"),
        (
            config.student.shortcut_fields,
            "student.shortcut_fields",
            set(config.student.shortcut_fields) <= {*item_columns, *user_columns},
            "features of [users] or [items]",
        ),
    ]
    for chosen, setting, met, need in needs:
        if chosen and not met:
            raise UserError(f"As set, {setting} needs {need}.")
    for rule in config.rerank.spacing:
        require_column(rule.column, timeline.snapshot.items.table.columns, "rerank.spacing")

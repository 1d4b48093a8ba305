"""The scoring calls under each method that changes how a request is answered.

The others change only what the weights are. A pre-ranker or ranker of another shape is left untrained.
"""

from dataclasses import replace
from typing import Any

from benchmarks import ablation
from benchmarks.interfaces import calls
from benchmarks.interfaces.site import Site
from recfunnel.components.funnel import Funnel
from recfunnel.components.learning.catalog import catalog_vectors
from recfunnel.components.prerank.methods import new_student
from recfunnel.components.rank.ranker import Ranker
from recfunnel.components.recall.channels import Recaller

Settings = dict[str, dict[str, Any]]

METHODS: dict[str, Settings] = {
    "Default": {},
    **{
        method.name: method.settings
        for method in ablation.METHODS
        if not method.steps or {"student", "teacher", "blend"} & method.settings.keys()
    },
    "Trending channel": {"channels": {"trending": 50}},
    "No pre-rank": {"serving": {"prerank": False}},
    "Re-rank for diversity": {"rerank": {"diversity": 0.3}},
    "Re-rank with spacing": {"rerank": {"spacing": [{"column": "item_id", "window": 4}]}},
}


def measure(site: Site, settings: Settings) -> dict[str, tuple[float, float]]:
    """The seconds of each call, and of its floor."""
    funnel = _funnel_with(site, settings)
    return {name: (calls.ask(site, funnel, ask), floor.seconds(site)) for name, (ask, floor) in calls.STAGES.items()}


def _funnel_with(site: Site, settings: Settings) -> Funnel:
    bundle = replace(site.funnel.bundle, config=site.funnel.bundle.config.updated(**settings))
    config, snapshot, recall = bundle.config, bundle.snapshot, bundle.recaller.retriever.model
    if settings.keys() & {"recall", "channels"}:
        bundle = replace(bundle, recaller=Recaller.build(recall, snapshot, config))
    if "student" in settings:
        student = new_student(snapshot.schema, config).eval()
        student.start_from(recall)
        bundle = replace(bundle, student=student, student_vectors=catalog_vectors(student, snapshot))
    if settings.keys() & {"teacher", "blend"}:
        bundle = replace(bundle, ranker=Ranker(snapshot.schema, config).eval())
    return Funnel(bundle)

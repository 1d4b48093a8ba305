"""Training: from the user's files and the event log to a version that the gates have judged.

Each `step` is a Prefect task. So is each `once`, which a training that was killed does not repeat.
"""

from recfunnel.components import steps
from recfunnel.flows import pruning, release, tracking
from recfunnel.flows.outcome import Outcome
from recfunnel.flows.registry import Registry
from recfunnel.flows.tasks import step
from recfunnel.flows.training import read_log
from recfunnel.flows.validation import validate


def train(registry: Registry, *, accept_data: bool, full: bool) -> Outcome:
    export, report = step(validate, registry.project)
    training = step(read_log, registry, export, full=full)
    job, once = training.job, training.once
    with training.until_done():
        if training.run_id:
            with tracking.active(registry, training.run_id, report):
                once(steps.build_features, job)
                once(steps.draw_samples, job)
                once(steps.train_recall, job)
                once(steps.train_teacher, job)
                once(steps.distil_student, job)
                once(steps.mine_negatives, job)
                once(steps.evaluate, job)
                once(steps.refit, job)
                once(steps.write_bundle, job)
                once(tracking.register, registry, job, training.fingerprint)
        version = registry.find(training.fingerprint)
        assert version
        step(release.build_bento, registry, version)
        step(registry.promote_if_first, version)
    step(pruning.prune, registry)
    return Outcome.of(registry, version, is_new=training.run_id is not None)

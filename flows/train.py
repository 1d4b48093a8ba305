"""Training: from the user's files and the event log to a version that the gates have judged.

Each `step` is a Prefect task. So is each `once`, which a training that was killed does not repeat.
`learn` is a `once` that runs under torchrun if the config asks for ranks.
"""

from dataclasses import replace

from recfunnel.components import steps
from recfunnel.components.learning import device
from recfunnel.flows import pruning, release, tracking
from recfunnel.flows.cluster import workers_of
from recfunnel.flows.gates import baseline, gate, promotion
from recfunnel.flows.outcome import Outcome
from recfunnel.flows.registry import Registry
from recfunnel.flows.report import write_report
from recfunnel.flows.tasks import step
from recfunnel.flows.training import read_log
from recfunnel.flows.validation import check_drift, validate


def train(registry: Registry, *, accept_data: bool, full: bool) -> Outcome:
    device.require(registry.project.config.compute.device)
    export, report = step(validate, registry.project)
    profile = step(check_drift, registry, export, accept=accept_data)
    training = step(read_log, registry, export, full=full)
    del export  # It is on disk now, and the models need the room.
    once, learn = training.once, training.learn

    with workers_of(registry.project) as workers, training.until_done():
        job = replace(training.job, workers=workers)
        if training.run_id:
            with tracking.active(registry, training.run_id, report):
                baseline.keep_baseline(registry, training.run_id, profile)
                once(steps.build_features, job)
                once(steps.draw_samples, job)
                learn(steps.train_recall, job)
                learn(steps.train_teacher, job)
                learn(steps.distil_student, job)
                learn(steps.mine_negatives, job)
                once(steps.evaluate, job)
                learn(steps.refit, job)
                once(steps.write_bundle, job)
                once(tracking.register, registry, job, training.fingerprint)
                once(gate.check_release, registry, training.version)
                once(gate.check_offline, registry, training.version, job)
        step(release.build_bento, registry, training.version)
        step(promotion.admit, registry, training.version)
        if training.run_id:
            step(write_report, registry, training.version, job)

    step(pruning.prune, registry)
    return Outcome.of(registry, training.version, is_new=training.run_id is not None)

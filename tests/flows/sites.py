"""A trained project, to which a test adds versions and live traffic without training or serving."""

from dataclasses import replace
from itertools import count
from random import Random
from unittest.mock import patch

import numpy as np

from recfunnel.api.opening import open_registry
from recfunnel.components.log.store import EventLog
from recfunnel.flows.gates import gate, promotion, standing
from recfunnel.flows.gates.standing import Standing
from recfunnel.flows.gates.status import Status
from tests.components.log.records import click, response

HOUR, DAY = 3600, 86_400
ITEMS = [f"item {number}" for number in range(10)]


class Site:
    """`now` is its simulated clock, which starts where the training data ends."""

    def __init__(self, workspace):
        self.registry = open_registry(workspace.config)
        self.first = self.registry.get(1)
        self.now = self.registry.evaluation(self.first).end
        self._rng, self._requests = np.random.default_rng(0), count()
        salts = Random(0)  # So that the arms repeat.
        self._seeded_salts = patch.object(standing, "token_hex", lambda size: salts.randbytes(size).hex())
        self.set(gates={"min_users": 50, "min_clicks": 20})

    def set(self, **sections):
        project = self.registry.project
        self.registry.project = replace(project, config=project.config.updated(**sections))

    def add(self, seed=0):
        """The first version's model once more, as if the recipe with that seed had made it."""
        self.set(training={"seed": seed})
        [model] = self.registry.client.get_run(self.first.run_id).outputs.model_outputs
        version = self.registry.add(model.model_id, self.first.run_id, f"fingerprint {next(self._requests)}")
        self.registry.tag(version, gate.RELEASE_TAG, self.first.tags[gate.RELEASE_TAG])
        return version

    def admit(self, seed=0):
        with self._seeded_salts:
            return verdicts(promotion.admit(self.registry, self.add(seed), self.now))

    def look(self, **options):
        with self._seeded_salts:
            return verdicts(promotion.look(self.registry, self.now, **options))

    def visit(self, hours=24, users=600, rate=0.2, lift=0.0, late=0.0, **challenger):
        """Each user comes once. `challenger` are fields of its responses, whose clicks come `late` seconds after."""
        experiment, responses, clicks = self.registry.lineup().experiment, [], []
        for number, moment in enumerate(np.sort(self._rng.uniform(self.now, self.now + hours * HOUR, users))):
            user, request = f"user {number}", str(next(self._requests))
            arm = experiment and experiment.arm(user)
            treated = arm == "challenger"
            fields = {"arm": arm, "experiment": experiment.salt, **(challenger if treated else {})} if arm else {}
            responses.append(response(request, user, ITEMS, moment, **fields))
            liked = np.compress(self._rng.random(len(ITEMS)) < rate * (1 + lift * treated), ITEMS).tolist()
            clicks += [click(user, item, moment + late * treated, request_id=request) for item in liked]
        self.now += hours * HOUR
        with EventLog(self.registry.project.log_url) as log:
            log.add_responses(responses)
            log.add_events([each for each in clicks if each.time <= self.now])

    @property
    def roles(self):
        standing = Standing.read(self.registry)
        return standing.champion, standing.challenger, standing.waiting

    @property
    def status(self):
        return Status.of(self.registry)


def verdicts(decisions):
    return [(each.version, each.decision) for each in decisions]

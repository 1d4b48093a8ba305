import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import polars as pl
import pytest

import recfunnel
from recfunnel import UserError
from recfunnel.api.training import shared_server
from recfunnel.flows.gates import gate, overrides, promotion
from recfunnel.flows.outcome import Outcome
from recfunnel.flows.project import Project
from recfunnel.flows.registry import Registry
from tests.flows.sites import DAY, HOUR, Site, verdicts


@pytest.fixture
def site(project_copy):
    return Site(project_copy)


@pytest.fixture
def trial(site):
    """Version 2, of a changed recipe, has just become the challenger."""
    site.visit()
    assert site.admit(seed=1) == [(2, "challenger")]
    return site


def move(site, alias, version):
    site.registry.client.set_registered_model_alias("recfunnel", alias, str(version))


def scheduled_seed(site):
    return promotion.scheduled_config(site.registry).training.seed


def test_the_first_champion_has_its_figures_on_record(site):
    [decision] = site.registry.decisions()
    assert (decision.version, decision.decision) == (1, "promoted")
    assert decision.figures["index/kept"] == 1
    assert decision.figures["latency/ms"] > 0
    assert promotion.admit(site.registry, site.first) == []


@pytest.mark.parametrize(("users", "why"), [(0, "no live traffic"), (5, "too light")])
def test_with_little_traffic_the_offline_gate_decides(site, users, why):
    site.visit(users=users)
    assert site.admit(seed=1) == [(2, "promoted")]
    assert why in site.registry.decisions()[-1].reason


def test_a_failed_check_is_stored_and_a_looser_limit_lifts_it(site):
    site.set(gates={"latency_ms": 1e-3})
    assert site.admit() == [(2, "rejected")]
    version = site.registry.get(2)
    assert "gates.latency_ms" in Outcome.of(site.registry, version, is_new=True).summary
    assert version.decisions[0].figures["latency/ms"] > 1e-3
    assert promotion.admit(site.registry, version) == []
    site.set(gates={"latency_ms": 1000})
    assert verdicts(promotion.admit(site.registry, version)) == [(2, "promoted")]


def test_a_better_challenger_is_ramped_and_then_promoted_after_a_week(trial):
    assert trial.registry.lineup().experiment.enrolment == 0.2
    trial.visit(hours=36, users=200, lift=0.3)
    assert trial.look() == []
    assert trial.registry.lineup().experiment.enrolment == 1
    assert "50 users and 20 clicks in each arm" in trial.status.experiment.waiting_for

    trial.visit(lift=0.3)
    assert trial.look() == []
    assert trial.status.experiment.look.interval.low > 0
    trial.visit(hours=6 * 24, lift=0.3)
    assert trial.look() == [(2, "promoted")]
    assert trial.roles == (2, None, None)
    assert len(trial.registry.client.get_metric_history(trial.registry.get(2).run_id, "live/low")) == 2
    assert scheduled_seed(trial) == 1


def test_a_worse_challenger_is_rolled_back_and_its_recipe_is_not_tried_again(trial):
    trial.visit(users=2000, lift=-0.4)
    assert trial.look() == [(2, "rolled_back")]
    assert trial.registry.decisions()[-1].figures["high"] < 0
    assert scheduled_seed(trial) == 0
    assert any("not the champion's" in note for note in trial.status.notes)
    assert trial.admit(seed=1) == [(3, "rejected")]
    assert trial.admit(seed=2) == [(4, "challenger")]


def test_clicks_that_come_late_within_the_window_are_no_loss(trial):
    trial.visit(hours=2, users=4000, late=0.9 * HOUR)
    assert trial.look() == []
    assert abs(trial.status.experiment.look.interval.lift) < 0.2


@pytest.mark.parametrize(("fault", "why"), [({"failed": True}, "failed"), ({"seconds": 2.0}, "2000 ms")])
def test_guardrails_act_on_minutes_of_traffic(trial, fault, why):
    trial.visit(hours=0.2, users=100)
    assert trial.look(guardrails_only=True) == []
    trial.visit(hours=0.2, users=2500, rate=0, **fault)
    assert trial.look(guardrails_only=True) == [(2, "rolled_back")]
    assert why in trial.registry.decisions()[-1].reason


def test_a_routine_retrain_takes_a_harm_check_whose_failure_blocks_nothing(site):
    site.visit()
    assert site.admit() == [(2, "challenger")]
    site.visit(lift=-0.5)
    assert site.look() == [(2, "rolled_back")]
    assert site.admit() == [(3, "challenger")]
    site.visit(hours=12)
    assert site.look() == []
    site.visit(hours=13)
    assert site.look() == [(3, "promoted")]


def test_only_the_newest_version_waits_and_the_experiment_is_undisturbed(trial):
    experiment = trial.registry.lineup().experiment
    assert trial.admit(seed=2) == []
    assert scheduled_seed(trial) == 2
    assert trial.admit(seed=2) == [(3, "rejected")]
    assert (trial.roles, trial.registry.lineup().experiment) == ((1, 2, 4), experiment)
    assert trial.registry.protected() == {1, 2, 4}
    trial.visit(users=2000, lift=-0.4)
    assert trial.look() == [(2, "rolled_back"), (4, "challenger")]


def test_a_routine_retrain_does_not_displace_a_waiting_recipe(trial):
    trial.admit(seed=2)
    assert trial.admit(seed=0) == [(4, "rejected")]
    assert trial.roles == (1, 2, 3)


def test_a_backdated_request_does_not_age_an_experiment(trial):
    now = trial.now
    trial.now -= 30 * DAY
    trial.visit(users=15)
    trial.now = now
    trial.visit(hours=12)
    assert trial.look() == []
    assert trial.status.experiment.look.days == pytest.approx(0.5, abs=0.05)


def test_the_schedule_leaves_the_champions_recipe_once_that_cannot_read_the_files(trial):
    overrides.roll_back(trial.registry, challenger_only=True)
    assert scheduled_seed(trial) == 0
    items = trial.registry.project.root / "items.csv"
    items.write_text(items.read_text().replace("brand", "maker", 1))
    assert scheduled_seed(trial) == 1


def test_a_waiting_retrain_of_the_beaten_recipe_is_dropped(trial):
    trial.admit(seed=0)
    assert verdicts(overrides.promote(trial.registry, 2)) == [(3, "rejected"), (2, "promoted")]
    assert trial.roles == (2, None, None)


def test_an_experiment_whose_traffic_stops_waits_and_then_ends(trial):
    trial.visit(users=2000)
    trial.now += 2 * DAY
    assert trial.look() == []
    assert "none has arrived" in trial.status.experiment.waiting_for
    trial.now += 12 * DAY
    assert trial.look() == [(2, "inconclusive")]


def test_without_a_time_a_look_follows_the_traffics_clock(trial):
    trial.visit(hours=12)
    assert promotion.look(trial.registry) == []
    assert trial.status.experiment.look.days == pytest.approx(0.5, abs=0.05)


def test_rollbacks_retrace_the_promotions_and_pause_until_promote(site):
    assert site.admit(seed=1) + site.admit(seed=2) == [(2, "promoted"), (3, "promoted")]
    for restored in (2, 1):
        overrides.roll_back(site.registry)
        assert site.roles == (restored, None, None)
    with pytest.raises(UserError, match="no champion before version 1"):
        overrides.roll_back(site.registry)
    assert site.admit(seed=0) + site.look() == []
    assert "`recfunnel promote 1` resumes" in site.status.notes[0]
    assert overrides.promote(site.registry, 1) == []
    assert site.look() == [(4, "promoted")]


def test_a_pruned_or_damaged_version_is_never_crowned(site):
    site.admit()
    site.registry.tag(site.first, "pruned", "yes")
    with pytest.raises(UserError, match="pruned"):
        overrides.promote(site.registry, 1)
    with pytest.raises(UserError, match="no champion before"):
        overrides.roll_back(site.registry)
    (site.registry.original_folder(site.add()) / "ranker.safetensors").write_bytes(b"")
    with pytest.raises(UserError, match="damaged"):
        overrides.promote(site.registry, 3)


def test_aliases_moved_by_hand_are_adopted_and_each_experiment_has_a_fresh_salt(site):
    site.add(seed=1)
    salts = []
    for _ in range(2):
        move(site, "challenger", 2)
        salts.append(site.registry.lineup().experiment.salt)
        assert site.status.challenger == 2
        assert site.look() == [(2, "challenger")]
        assert site.registry.lineup().experiment.salt == salts[-1]
        site.registry.client.delete_registered_model_alias("recfunnel", "challenger")
        assert site.look() == [(2, "inconclusive")]
    assert salts[0] != salts[1]
    move(site, "champion", 2)
    assert verdicts(overrides.roll_back(site.registry)) == [(2, "promoted"), (2, "rolled_back")]
    assert site.roles == (1, None, None)


def test_two_looks_at_once_decide_once(trial):
    trial.visit(users=2000, lift=-0.4)
    with ThreadPoolExecutor() as pool:
        looks = pool.map(lambda _: promotion.look(Registry(trial.registry.project), trial.now), range(2))
    assert sorted(map(verdicts, looks)) == [[], [(2, "rolled_back")]]


class Killed(BaseException):
    pass


class Mortal:
    """The real client, until it has made so many writes."""

    def __init__(self, client, writes):
        self._client, self._writes = client, writes

    def __getattr__(self, name):
        self._writes -= name.startswith(("set_", "delete_"))
        if self._writes < 0:
            raise Killed
        return getattr(self._client, name)


@pytest.mark.slow
def test_a_kill_at_any_write_leaves_one_champion_and_is_mended(site):
    site.visit()
    registry, client = site.registry, site.registry.client
    for writes in count():
        old, new = site.roles[0], site.add(seed=writes + 1)
        steps = [lambda: promotion.admit(registry, new, site.now), lambda: overrides.promote(registry, new.number)]  # noqa: B023
        survived = 0
        for step in steps:
            registry.client = Mortal(client, writes)
            try:
                survived += bool(step())
            except Killed:
                registry.client = client
                assert registry.lineup().champion.version in (old, new.number)
                step()
        registry.client = client
        assert site.roles == (new.number, None, None)
        assert [each.decision for each in registry.get(new.number).decisions] == ["challenger", "promoted"]
        if survived == len(steps):
            break
    assert writes > 5


@pytest.mark.slow
def test_the_commands_show_the_experiment_and_traffic_with_no_feedback(trial, project_copy):
    trial.visit(users=2000, rate=0)
    assert "Waits for" in project_copy.succeed("gate", "--at", trial.now).stdout
    status = json.loads(project_copy.succeed("status", "--json").stdout)
    assert (status["champion"], status["challenger"], status["experiment"]["look"]["clicks"]) == (1, 2, [0, 0])
    assert status["live_events"] > 1000
    assert any("no feedback" in note for note in status["notes"])


def test_a_look_imports_no_learning_library():
    heavy = {"torch", "great_expectations", "numba"}
    code = f"import sys; from recfunnel.flows.gates import promotion, status; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_stored_findings_can_be_read_back(site):
    names = [each.name for each in gate.Checked.model_validate_json(site.first.tags[gate.OFFLINE_TAG]).findings]
    assert {"chance", "popularity", "prerank"} <= set(names)


@pytest.mark.slow
def test_newer_events_win_scrambled_labels_lose_and_a_rollback_refreshes(untrained_project):
    config, path = untrained_project.config, untrained_project.folder / "events.csv"
    events = pl.read_csv(path)
    with shared_server(config):
        events.head(len(events) * 4 // 5).write_csv(path)
        assert recfunnel.train(config).champion == 1
        events.write_csv(path)
        newer = recfunnel.train(config, full=True)
        events.with_columns(pl.col("clicked").shuffle(0)).write_csv(path)
        scrambled = recfunnel.train(config)
    assert (newer.champion, newer.decision.by) == (2, "offline gate")
    assert "the champion on newer events" in newer.summary
    assert (scrambled.champion, scrambled.decision.decision) == (2, "rejected")
    assert scrambled.decision.by == "offline gate"

    events.write_csv(path)
    assert "paused" in untrained_project.succeed("rollback").stdout
    champion = Registry(Project.open(config)).lineup().champion
    assert champion.version == 1
    assert champion.refresh

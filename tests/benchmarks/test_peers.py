from benchmarks.peers.laps import Lap
from benchmarks.peers.races import RACES, Result, best, chase, table


def result(seconds, *scores):
    return Result(Lap(epochs=1, preparing=10, training=seconds, answers=""), scores)


PEER = result(90, 0.3, 0.2)


def test_a_peer_is_timed_to_the_first_of_its_best_epochs():
    assert best([result(1, 0.1), result(2, 0.3), result(3, 0.3), result(4, 0.2)]).lap.training == 2


def test_we_train_until_every_metric_is_matched_and_no_longer():
    attempts = iter([result(10, 0.4, 0.1), result(20, 0.3, 0.2), result(30, 0.5, 0.5)])
    assert chase(PEER, attempts).lap.training == 20
    assert len(list(attempts)) == 1


def test_we_give_up_once_we_are_the_slower():
    assert chase(PEER, [result(50, 0, 0), result(100, 0, 0), result(150, 1, 1)]).lap.training == 100


def test_the_table_gives_a_share_of_the_time_only_for_a_match():
    race = RACES["sasrec"]
    lines = list(table([(race, PEER, result(18, 0.3, 0.2)), (race, PEER, result(18, 0.3, 0.1))]))
    assert lines[3].endswith("| 0.20 | 0.28 | ≤ 1/5 |")
    assert lines[5].endswith("| not reached | not reached | ≤ 1/5 |")

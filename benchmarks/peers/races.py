"""Who races whom, how a race is decided, and the table of results."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from benchmarks.peers.laps import Lap


@dataclass(frozen=True)
class Race:
    """The first of `metrics` picks the peer's best epoch. We must match all, in `target` of its time."""

    peer: str
    peer_epochs: int
    model: str
    task: str
    answers: Literal["top", "slates"]
    metrics: tuple[str, ...]
    target: Fraction


RACES = {
    "lightfm": Race("LightFM", 20, "recall", "kuairand", "top", ("ndcg@20",), Fraction(1, 3)),
    "sasrec": Race("SASRec", 25, "teacher", "ml-1m", "top", ("recall@10", "ndcg@10"), Fraction(1, 5)),
    "deepfm": Race("DeepFM", 10, "clicks", "ranklens", "slates", ("gauc",), Fraction(1, 3)),
}
OUR_EPOCHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)


@dataclass(frozen=True)
class Result:
    lap: Lap
    scores: tuple[float, ...]

    def matches(self, other: Result) -> bool:
        return all(ours >= theirs for ours, theirs in zip(self.scores, other.scores, strict=True))


def best(results: Iterable[Result]) -> Result:
    """The earliest, of equals."""
    return max(results, key=lambda result: result.scores[0])


def chase(peer: Result, attempts: Iterable[Result]) -> Result:
    """The first attempt that matches the peer, or else the last: we give up once we are the slower."""
    for attempt in attempts:
        if attempt.matches(peer) or attempt.lap.training > peer.lap.training:
            break
    return attempt


def table(finishes: Iterable[tuple[Race, Result, Result]]) -> Iterator[str]:
    """Lines of Markdown, from each race with the peer's result and ours."""
    heads = ["Task", "Model", "Quality", "Epochs", "Features, s", "Training, s"]
    heads += ["Share of the peer's training", "With features", "Target"]
    yield _row(heads)
    yield _row(["---"] * len(heads))
    for race, peer, ours in finishes:
        theirs, lap = peer.lap, ours.lap
        shares = (
            lap.training / theirs.training,
            (lap.preparing + lap.training) / (theirs.preparing + theirs.training),
        )
        verdict = [f"{share:.2f}" if ours.matches(peer) else "not reached" for share in shares]
        yield _row([race.task, race.peer, *_figures(race, peer), "", "", ""])
        yield _row([race.task, f"our {race.model}", *_figures(race, ours), *verdict, f"≤ {race.target}"])


def _figures(race: Race, result: Result) -> list[str]:
    lap, scores = result.lap, zip(race.metrics, result.scores, strict=True)
    quality = ", ".join(f"{metric} {score:.4f}" for metric, score in scores)
    return [quality, f"{lap.epochs:g}", f"{lap.preparing:.1f}", f"{lap.training:.1f}"]


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"

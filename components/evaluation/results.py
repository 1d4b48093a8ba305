"""The figures of one evaluation."""

from pydantic import BaseModel

Table = dict[str, dict[str, float]]


class Evaluation(BaseModel, frozen=True):
    """Figures on the held-out slice, from before the models trained on through it.

    `lists` and `slates` have a row for each baseline and stage, and `slates` is empty without impressions.
    `kept` is the share of the next stage's top that each cut lets through.
    """

    users: int
    lists: Table
    slates: Table
    kept: dict[str, float]

    def metrics(self) -> dict[str, float]:
        """All figures, named `row/metric`."""
        rows = [*self.lists.items(), *self.slates.items(), ("kept", self.kept)]
        return {f"{row}/{metric}": value for row, figures in rows for metric, value in figures.items()}

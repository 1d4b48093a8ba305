"""The figures of one evaluation."""

from pydantic import BaseModel, Field

LIST_LENGTH = 20
"""Of the top lists by which a version is judged, everywhere."""

Table = dict[str, dict[str, float]]


class UserScores(BaseModel, frozen=True):
    """Each held-out user's ndcg, for paired comparisons. Equal `users` are the same user, asked the same way."""

    users: list[int]
    funnel: list[float]
    popularity: list[float]
    chance: list[float]


class Evaluation(BaseModel, frozen=True):
    """Figures on the held-out slice, from before the models trained on through it.

    `lists` and `slates` have a row for each baseline and stage, and `slates` is empty without impressions.
    `kept` is the share of the next stage's top that each cut lets through. The slice is `share` of the requests,
    and runs from the time `cut` to the `end` of the data. `outcomes` counts the clicks and skips behind `slates`.
    `choices` are the epochs and mining rounds that validation chose.
    """

    users: int
    lists: Table
    slates: Table
    kept: dict[str, float]
    share: float
    cut: float
    end: float
    outcomes: tuple[int, int]
    by_user: UserScores = Field(repr=False)
    choices: dict[str, int] = {}

    def metrics(self) -> dict[str, float]:
        """All figures, named `row/metric`."""
        rows = [*self.lists.items(), *self.slates.items(), ("kept", self.kept)]
        return {f"{row}/{metric}": value for row, figures in rows for metric, value in figures.items()}

"""What the funnel and the courses need of a pre-ranker."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from recfunnel.components.arrays import Floats, Ints
from recfunnel.components.candidates import Candidates
from recfunnel.components.features.fields import Bags
from recfunnel.components.features.snapshot import Query
from recfunnel.components.recall.fm import FactorizationMachine


class Student(nn.Module, ABC):
    def __init__(self) -> None:
        super().__init__()
        # Scale and shift from a score to a click's logit. Only the losses on impressions use them.
        self.to_clicks = nn.Parameter(torch.tensor([0.2, 0.0]))

    @abstractmethod
    def start_from(self, recall: FactorizationMachine) -> None:
        """Take what the recall model knows, before any training."""

    @abstractmethod
    def item_vectors(self, features: Bags, trends: Floats) -> Tensor:
        """[items, width]: all that does not depend on the request. The bundle keeps them."""

    @abstractmethod
    def match(self, query: Query, candidates: Candidates, vectors: Tensor, rows: Ints) -> Tensor:
        """The scores of candidates whose item vectors are `vectors[rows]`."""

    def forward(self, query: Query, candidates: Candidates) -> Tensor:
        features, trends, rows = query.distinct(candidates.items)
        return self.match(query, candidates, self.item_vectors(features, trends), rows)

    def outputs(self, query: Query, candidates: Candidates) -> list[tuple[float, Tensor]]:
        """Every score that is trained, each with the weight of its loss."""
        return [(1.0, self.forward(query, candidates))]

    @torch.inference_mode()
    def score(self, query: Query, candidates: Candidates, catalog: Floats) -> Candidates:
        """`catalog` holds the `item_vectors` of every item number."""
        return candidates.rescored(self.match(query, candidates, torch.from_numpy(catalog), candidates.items).numpy())

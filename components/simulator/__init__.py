"""A simulated shop whose true click probabilities are known, for the demo and for tests."""

from recfunnel.components.simulator.shop import Shop

__all__ = ["Shop"]

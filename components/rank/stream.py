"""Packs users' clicks into rows, so that one pass of the encoder serves many requests."""

import numpy as np

from recfunnel.components.arrays import Ints, spans
from recfunnel.components.features.history import RECENT_CLICKS
from recfunnel.components.rank.encoder import Tokens
from recfunnel.components.sampling.samples import Samples


class ClickStream:
    """All users' clicks end to end, each user's led by a start token. Any window of it is a row of `Tokens`."""

    def __init__(self, samples: Samples) -> None:
        history, requests = samples.timeline.snapshot.histories, samples.timeline.requests
        clicks_before = history.clicks_before()
        clickers = history.clickers()
        run_starts = clicks_before[history.starts[clickers]]
        self._items = np.insert(history.items[history.clicked], run_starts, 0)
        self._owners = np.cumsum(self._items == 0)
        times = np.insert(history.times[history.clicked], run_starts, np.nan)
        self._gaps = np.diff(times, append=np.nan)

        asked = samples.positives.requests
        places = clicks_before[requests.known[asked]] + clickers.searchsorted(requests.users[asked])
        self._gaps[places] = requests.times[asked] - times[places]
        self._samples = np.argsort(places, kind="stable")
        self._places = places[self._samples]

    def windows(self, shift: int) -> Ints:
        """Where the windows start, when cut `shift` tokens early. Those with no sample are left out."""
        numbers: Ints = np.unique((self._places + shift) // RECENT_CLICKS)
        return numbers * RECENT_CLICKS - shift

    def read(self, starts: Ints) -> tuple[Tokens, Ints, Ints]:
        """The windows' tokens, the samples in them, and the flat index of the token that each sample reads."""
        places = starts[:, None] + np.arange(RECENT_CLICKS)
        owners = self._owners.take(places, mode="clip") * (places >= 0)
        tokens = Tokens(self._items.take(places, mode="clip"), self._gaps.take(places, mode="clip"), owners)
        first, last = self._places.searchsorted([starts, starts + RECENT_CLICKS])
        found = spans(first, last)
        shifts = np.repeat(np.arange(len(starts)) * RECENT_CLICKS - starts, last - first)
        return tokens, self._samples[found], self._places[found] + shifts

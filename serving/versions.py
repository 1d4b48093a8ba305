"""The loaded versions, which follow the registry."""

import gc
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from recfunnel.components.experiment import Arm
from recfunnel.components.funnel import Funnel
from recfunnel.serving import metrics
from recfunnel.serving.complaints import complain, logger
from recfunnel.serving.lineup import Lineup, RegistryReader, Release

_POLL_SECONDS = 1.0
_RETRY_SECONDS = 5.0  # For a bundle that did not load. It is doubled each time.
_LONGEST_RETRY_SECONDS = 300.0


@dataclass(frozen=True)
class Assignment:
    """`experiment` is the salt of the one that the user is enrolled in."""

    version: int
    funnel: Funnel
    arm: Arm = "champion"
    experiment: str | None = None


@dataclass(frozen=True)
class Loaded:
    """Replaced whole, and read once for each request, so that no answer mixes versions."""

    lineup: Lineup
    funnels: Mapping[Release, Funnel]

    @property
    def champion(self) -> Assignment:
        return Assignment(self.lineup.champion.version, self.funnels[self.lineup.champion])

    def assign(self, user_id: str | None) -> Assignment:
        """If the challenger did not load, its arm gets the champion's funnel, and the guardrail hears of it."""
        experiment, challenger = self.lineup.experiment, self.lineup.challenger
        if not (experiment and user_id and (arm := experiment.arm(user_id))):
            return self.champion
        release = challenger if arm == "challenger" and challenger in self.funnels else self.lineup.champion
        assert release
        return Assignment(release.version, self.funnels[release], arm, experiment.salt)

    def stands_in(self, assignment: Assignment) -> bool:
        return assignment.arm == "challenger" and assignment.version == self.lineup.champion.version


class Versions:
    """A new bundle is loaded and warmed beside the old. Whatever goes wrong, the old goes on serving."""

    def __init__(self, load: Callable[[Path], Funnel]) -> None:
        self._load, self._retries = load, dict[Release, tuple[float, float]]()
        self._closed, self.polled = threading.Event(), threading.Event()
        self.loaded: Loaded | None = None

    def serve(self, release: Release, folder: Path) -> None:
        self.loaded = Loaded(Lineup(release), {release: self._load(folder)})

    def follow(self, uri: str, downloads: Path) -> None:
        threading.Thread(target=self._follow, args=(uri, downloads), name="registry", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _follow(self, uri: str, downloads: Path) -> None:
        reader = None
        while not self._closed.wait(_POLL_SECONDS if self.polled.is_set() else 0):
            try:
                reader = reader or RegistryReader(uri, downloads)
                if lineup := reader.lineup():
                    self._adopt(lineup, reader)
            except Exception as error:
                metrics.SWAP_FAILURES.labels("registry").inc()
                complain("Cannot read the registry, so what is served stays as it is", error)
            self.polled.set()

    def _adopt(self, lineup: Lineup, reader: RegistryReader) -> None:
        old = self.loaded
        champion = self._funnel_of(lineup.champion, reader)
        if champion is None:
            return
        challenger = lineup.challenger and self._funnel_of(lineup.challenger, reader)
        lineup = Lineup(champion[0], challenger[0] if challenger else lineup.challenger, lineup.experiment)
        new = Loaded(lineup, dict([champion, challenger] if challenger else [champion]))
        if new != old:
            self.loaded, old = new, None
            metrics.SWAPS.inc()
            beside = f", beside version {lineup.challenger.version}" if lineup.challenger else ""
            logger.info("Serving version %d%s", lineup.champion.version, beside)
            gc.collect()

    def _funnel_of(self, wanted: Release, reader: RegistryReader) -> tuple[Release, Funnel] | None:
        """If a refresh does not load, the same version with an older snapshot will do."""
        funnels = self.loaded.funnels if self.loaded else {}
        older = [release for release in funnels if release.version == wanted.version]
        for release in dict.fromkeys([wanted, *older, Release(wanted.version)]):
            if funnel := funnels.get(release) or self._try_loading(release, reader):
                return release, funnel
        return None

    def _try_loading(self, release: Release, reader: RegistryReader) -> Funnel | None:
        not_before, pause = self._retries.get(release, (0.0, _RETRY_SECONDS))
        if time.monotonic() < not_before:
            return None
        try:
            return self._load(reader.bundle_folder(release))
        except Exception as error:
            self._retries[release] = time.monotonic() + pause, min(2 * pause, _LONGEST_RETRY_SECONDS)
            metrics.SWAP_FAILURES.labels("bundle").inc()
            complain(f"Cannot load version {release.version}", error)
            return None

"""What happened on the way through the funnel."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from recfunnel.components.candidates import Candidates

Stage = Literal["log", "recall", "prerank", "rank", "rerank"]


@dataclass
class Trace:
    """Times each stage and keeps its candidates. Only a `forgiving` one lets the funnel go on past a failure."""

    forgiving: bool = False
    seconds: dict[Stage, float] = field(default_factory=dict)
    candidates: dict[Stage, Candidates] = field(default_factory=dict)
    failures: dict[Stage, Exception] = field(default_factory=dict)

    def attempt[Result](self, stage: Stage, work: Callable[[], Result], instead: Callable[[], Result]) -> Result:
        began = time.perf_counter()
        try:
            return work()
        except Exception as error:
            if not self.forgiving:
                raise
            self.failures[stage] = error
            return instead()
        finally:
            self.seconds[stage] = self.seconds.get(stage, 0.0) + time.perf_counter() - began

    def run(self, stage: Stage, work: Callable[[], Candidates], instead: Callable[[], Candidates]) -> Candidates:
        self.candidates[stage] = self.attempt(stage, work, instead)
        return self.candidates[stage]

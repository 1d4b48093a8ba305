"""Who sees which version while two are compared."""

import hashlib
from typing import Literal

from pydantic import BaseModel

Arm = Literal["champion", "challenger"]


class Experiment(BaseModel, frozen=True):
    """Enrolment ramps, and the split never does: a split that moves while the click rate drifts fakes a lift."""

    salt: str
    champion: int
    challenger: int
    enrolment: float

    def arm(self, user_id: str) -> Arm | None:
        """None for a user who is not enrolled. A wider enrolment moves no one who already is."""
        digest = hashlib.blake2b(f"{self.salt}:{user_id}".encode(), digest_size=9).digest()
        if int.from_bytes(digest[:8]) >= self.enrolment * 2**64:
            return None
        return "challenger" if digest[8] % 2 else "champion"

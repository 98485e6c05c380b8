"""Spreading a limited number of human steps over a run."""

import math
from dataclasses import dataclass
from typing import Literal

Pacing = Literal["selective", "even"]

_SPENT_BY = 0.6
"""The share of the run over which a selective budget is paced. Early lessons pay for longer."""
_TENFOLD_LEAD = 0.04
"""Each such share of the budget spent ahead of the pace raises the threshold tenfold."""


@dataclass(frozen=True)
class Budget:
    """`progress` is the share of the run that is over when the current step ends.

    Selective pacing raises the threshold while spending is ahead of its pace, so that only the
    most uncertain robots get through, and labels are spread over many rounds of training.
    Even pacing lets no more than `total * progress` be committed.
    """

    total: int | None = None
    pacing: Pacing = "selective"

    def allowance(self, progress: float) -> float:
        if self.total is None:
            return math.inf
        return self.total * progress if self.pacing == "even" else self.total

    def markup(self, spent: int, progress: float) -> float:
        """Return the factor by which to raise the threshold."""
        if not self.total or self.pacing == "even":
            return 1.0
        lead = spent / self.total - progress / _SPENT_BY
        return 10.0 ** (max(lead, 0.0) / _TENFOLD_LEAD)

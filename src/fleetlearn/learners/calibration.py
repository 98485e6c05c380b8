"""Setting the uncertainty at which a robot asks for help, from the labels alone.

The threshold is `patience` times a high quantile of the uncertainty on states that supervisors
have labelled. It owes nothing to the fleet's own uncertainty, so a surprise that strikes every
robot at once still stands out. A quantile alone would go on asking at a fixed rate for ever, so
patience grows while takeovers tell the policy nothing new, and shrinks when they do.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

_FAMILIAR_QUANTILE = 0.95
_USUAL_LOSS_QUANTILE = 0.9
_NEWS_NATS = 1.0
_WORTHWHILE_NEWS = 0.25
_LEAST_THRESHOLD = 1e-6


def share_of_news(
    fresh_losses: Float[np.ndarray, " fresh"], known_losses: Float[np.ndarray, " known"]
) -> float:
    """Return the share of fresh labels that the policy, before learning them, did not expect.

    A loss is low at any of several valid actions, so a supervisor's other way is no news.
    """
    usual = np.quantile(known_losses, _USUAL_LOSS_QUANTILE)
    return float(np.mean(fresh_losses > usual + _NEWS_NATS))


class Calibration(NamedTuple):
    threshold: float = math.inf
    patience: float = 1.0

    def revise(self, uncertainties: Float[np.ndarray, " labels"], news: float | None) -> Self:
        """Take in a new policy's uncertainty on labelled states, and the round's share of news.

        Patience doubles after a round with no news, holds at a quarter, and halves for each
        quarter more.
        """
        familiar = float(np.quantile(uncertainties, _FAMILIAR_QUANTILE, method="higher"))
        familiar = max(familiar, _LEAST_THRESHOLD)
        # The quantile jumps about from round to round. Multiplied by a patience earned when it
        # was low, it would deafen the fleet.
        earned = min(self.threshold, self.patience * familiar)
        factor = 1.0 if news is None else 2 ** (1 - news / _WORTHWHILE_NEWS)
        threshold = max(familiar, factor * earned)
        return type(self)(threshold, threshold / familiar)

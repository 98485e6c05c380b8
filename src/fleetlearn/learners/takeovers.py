"""How a rule weighs the steps round a takeover: the mistakes before it should count for little."""

from typing import Any

import numpy as np

from fleetlearn.learners.rules.imitation import Imitation
from fleetlearn.learners.rules.rule import State
from fleetlearn.learners.trainer import Trainer
from fleetlearn.learners.transitions import UNLINKED

_REACH = 10
_TAKEOVERS = 24
_RECENT_ROWS = 4096


def weights_round_takeovers(rule: Imitation, state: State, trainer: Trainer) -> dict[str, Any]:
    """Return the mean weight from 10 steps before the latest takeovers to 9 steps into them.

    Only the policy's steps count before, and only the person's after. None stands for no such step.
    """
    columns, human = trainer.data.columns, trainer.data.pool("human")
    recent = human[np.arange(max(len(human) - _RECENT_ROWS, 0), len(human))]
    line = [recent[columns["takeover"][recent]][-2 * _TAKEOVERS :]]
    for _ in range(_REACH):
        before, after = columns["previous"][line[0]], columns["next"][line[-1]]
        whole = (before != UNLINKED) & (after != UNLINKED)
        line = [rows[whole] for rows in (before, *line, after)]
    picks = np.array(line[:-1])[:, -_TAKEOVERS:]
    if not picks.size:
        return {}
    is_after = np.arange(len(picks))[:, None] >= _REACH
    weights = trainer.evaluate(state, rule.weigh, picks)
    counted = np.ma.array(weights, mask=columns["human"][picks] != is_after)
    return {"takeover_weights": counted.mean(axis=1).tolist()}

"""Finding, from labels alone, the actions that are target positions of something observed.

Such an action is mostly the position itself. What a policy must learn is the small step from there.
"""

import numpy as np
from jaxtyping import Float, Int

NO_ANCHOR = -1

_CLOSE = 0.3
"""The largest deviation of action less position, as a share of the action's own."""
_LEAST_LABELS = 200
_MOST_LABELS = 4096


def find_anchors(
    numbers: Float[np.ndarray, "labels obs"], actions: Float[np.ndarray, "labels act"]
) -> Int[np.ndarray, " act"]:
    """Return the observed entry that each entry of the action keeps close to, or `NO_ANCHOR`."""
    if len(actions) < _LEAST_LABELS or not numbers.size:
        return np.full(actions.shape[1], NO_ANCHOR)
    stride = -(-len(actions) // _MOST_LABELS)
    seen, done = (
        rows - rows.mean(0, np.float64) for rows in (numbers[::stride], actions[::stride])
    )
    own = done.var(axis=0)
    gaps = own[:, None] + seen.var(axis=0) - 2 * done.T @ seen / len(done)
    # A gripper's switch is all or nothing, and its rare jumps would be far outside the usual step.
    graded = ((done > done.min(axis=0)) & (done < done.max(axis=0))).any(axis=0)
    return np.where(graded & (gaps.min(axis=1) < _CLOSE**2 * own), gaps.argmin(axis=1), NO_ANCHOR)

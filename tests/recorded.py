"""Reading data as training would, and small files to read."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fleetlearn.data.step_log import StepLog
from fleetlearn.data.steps import Steps
from fleetlearn.datasets.demonstrations import Demonstrations
from fleetlearn.datasets.importing import import_into
from fleetlearn.datasets.options import DataOptions
from fleetlearn.progress import Progress

SHARED = Path(__file__).parents[2] / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the real files")


def read(*paths, spaces=None, **options):
    """Return every frame, and the warnings by kind."""
    data = Demonstrations(paths, DataOptions(**options), spaces)
    return Steps.concatenate(list(data.steps(pictures=True))), dict(data.warnings())


def imported(out, *paths, spaces=None, **options):
    log = StepLog(out)
    import_into(log, Demonstrations(paths, DataOptions(**options), spaces), Progress())
    return Steps.concatenate(list(log.whole()))


def lengths(steps):
    return np.diff(np.flatnonzero(steps.ends_episode), prepend=-1).tolist()


def table():
    """Three episodes, of 4, 3 and 5 frames."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "episode": np.repeat([7, 8, 9], [4, 3, 5]),
            "step": np.concatenate([np.arange(n) for n in (4, 3, 5)]),
            "obs_10": rng.normal(size=12).round(3),
            "obs_2": (3000 * rng.normal(size=12)).round(2),
            "action_0": rng.uniform(-1, 1, 12).round(3),
            "action_1": rng.uniform(-1, 1, 12).round(3),
            "intervention": np.arange(12) % 3 > 0,
        }
    )

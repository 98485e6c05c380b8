"""Randomness as a function of where it is used, so that nothing depends on the order of calls."""

from enum import IntEnum
from functools import lru_cache

import numpy as np


class Stream(IntEnum):
    """The independent uses of a run's seed."""

    DEMONSTRATION = 1
    FLEET = 2
    EVALUATION = 3
    DEPLOYMENT = 4
    EPISODE = 5
    ALLOCATION = 6
    SUPERVISOR = 7
    BOOTSTRAP = 8
    WEIGHTS = 9
    TRAINING = 10
    CALIBRATION = 11


def derive_seed(seed: int, stream: Stream, *place: int) -> int:
    """Return a 31-bit seed, which every simulator accepts, for one place in a stream."""
    return int(np.random.SeedSequence([seed, stream, *place]).generate_state(1)[0] >> 1)


_stream_seed = lru_cache(derive_seed)


def episode_seed(seed: int, stream: Stream, robot: int, episode: int) -> int:
    return derive_seed(_stream_seed(seed, stream), Stream.EPISODE, robot, episode)


def derive_rng(seed: int, stream: Stream, *place: int) -> np.random.Generator:
    return np.random.default_rng([seed, stream, *place])

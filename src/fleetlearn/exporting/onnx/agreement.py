"""Trying a translated policy against the original, before anyone puts it on a robot."""

from typing import Any

import numpy as np
import onnxruntime
from gymnasium.spaces import Box, flatdim

from fleetlearn.exporting.onnx.graph import port_type
from fleetlearn.exporting.onnx.step import OUTPUTS, Step
from fleetlearn.policies.deployed import DeployedPolicy
from fleetlearn.policies.version import PolicyVersion
from fleetlearn.robots.spaces import Spaces

_ROBOTS = 16
_TOLERANCE = 0.01


def agrees(content: bytes, step: Step, version: PolicyVersion, spaces: Spaces) -> bool:
    """Whether a few robots doubt and act alike, until history and chunk have turned over.

    Not all need act alike: rounding can tip the choice between two actions that are equally good.
    """
    session, policy = onnxruntime.InferenceSession(content), DeployedPolicy(version, spaces)
    memory = np.zeros((_ROBOTS, step.inputs["memory"].shape[1]), np.float32)
    low, high = spaces.action_bounds
    slack = 0 if spaces.choices else _TOLERANCE * (high / 2 - low / 2)
    rng, (act_alike, doubt_alike) = np.random.default_rng(0), np.ones((2, _ROBOTS), bool)
    for _ in range(max(version.span.history, version.span.chunk) + 1):
        entries = _plausible_entries(step, version, rng)
        noise = policy.next_noise(range(_ROBOTS))
        action, uncertainty, _, memory = session.run(
            OUTPUTS, entries | {"memory": memory, "noise": noise}
        )
        expected = policy.decide(_nested(step, entries))
        gap = np.abs(np.subtract(action, expected.action, dtype=float)).reshape(_ROBOTS, -1)
        act_alike &= (gap <= slack).all(axis=1)
        doubt_alike &= np.isclose(uncertainty, expected.uncertainty, _TOLERANCE, atol=1e-4)
    return bool(doubt_alike.mean() >= 0.75 and act_alike.mean() >= 0.25)


def _plausible_entries(
    step: Step, version: PolicyVersion, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Numbers come from near the training data, as far from it rounding errors grow."""
    scaling, entries, first = version.weights.scaling, {}, 0
    mean, scale = scaling.observation_mean, scaling.observation_scale
    numbers = rng.normal(mean, scale, (_ROBOTS, len(mean)))
    for name, (_, space, image) in step.entries.items():
        shape, size = (_ROBOTS, *space.shape), 0 if image else flatdim(space)
        if image:
            values = rng.integers(space.high.max(), size=shape, endpoint=True)
        elif isinstance(space, Box):
            values = numbers[:, first : first + size].reshape(shape)
        else:
            values = space.start + rng.integers(space.n, size=shape)
        entries[name], first = values.astype(port_type(step.inputs[name].dtype)), first + size
    return entries


def _nested(step: Step, entries: dict[str, np.ndarray]) -> Any:
    root: dict[str, Any] = {}
    for name, entry in step.entries.items():
        *path, last = "observation", *entry.keys
        branch = root
        for key in path:
            branch = branch.setdefault(key, {})
        branch[last] = entries[name]
    return root["observation"]

"""Allocation rules: which robots ask for help, and how urgently."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from jaxtyping import Bool, Float, Int

from fleetlearn.errors import FleetlearnError, blaming


@dataclass(frozen=True, kw_only=True)
class Situation:
    """What a gate knows of the robots that have just reported."""

    observation: Float[np.ndarray, "robots obs"]
    step: Int[np.ndarray, " robots"]
    """How far each is into its episode."""
    failed: Bool[np.ndarray, " robots"]
    uncertainty: Float[np.ndarray, " robots"]
    threshold: float
    """The calibrated level at which uncertainty calls for help, raised while `rationed`."""
    rationed: bool
    """Whether the human budget is being spent ahead of its pace."""
    rng: np.random.Generator


class Gate(Protocol):
    def priority(self, situation: Situation) -> np.ndarray:
        """Return one number for each robot, or a row of them to compare from left to right.

        Higher is more urgent. A robot with nothing above zero does not ask.
        """
        ...


def ask_gate(gate: Gate, situation: Situation) -> Float[np.ndarray, "robots classes"]:
    name, robots = type(gate).__name__, len(situation.failed)
    with blaming(f"The gate {name}"):
        priority = np.asarray(gate.priority(situation), float)
    if priority.ndim not in (1, 2) or len(priority) != robots or np.isnan(priority).any():
        raise FleetlearnError(
            f"The gate {name} must give one number, or one row of numbers, for each of the "
            f"{robots} robots, and no NaN. It gave {priority}."
        )
    return priority.reshape(robots, -1)


@dataclass(frozen=True)
class WhenFailed:
    """Fleet-DAgger's class (C): supervisors reset failed robots and do nothing else."""

    def priority(self, situation: Situation) -> Float[np.ndarray, " robots"]:
        # Resets teach nothing, so they must not eat a budget that is running short.
        return situation.failed * float(not situation.rationed)


@dataclass(frozen=True)
class WhenUncertain:
    """Fleet-DAgger's classes (U, C): the most uncertain robots first, and then failed ones."""

    def priority(self, situation: Situation) -> Float[np.ndarray, "robots 2"]:
        unsure = situation.uncertainty >= situation.threshold
        uncertainty = np.where(unsure, situation.uncertainty, 0.0)
        return np.column_stack([uncertainty, WhenFailed().priority(situation)])


@dataclass(frozen=True)
class AtRandom:
    """Every robot asks, in random order. Only a budget limits the effort."""

    def priority(self, situation: Situation) -> Float[np.ndarray, " robots"]:
        return 1.0 + situation.rng.random(len(situation.failed))

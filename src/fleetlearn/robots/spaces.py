"""Gymnasium's spaces as the flat float32 vectors that the log and the policies hold."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Space, flatdim
from jaxtyping import Float

from fleetlearn.data.frames import ImageShape
from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.entries import Entry, as_numbers, entries_of
from fleetlearn.robots.images import image_shape

MAX_OBSERVATION_SIZE = 65_536
MAX_IMAGE_SIZE = 2**24
MAX_ACTION_SIZE = 1_024


@dataclass(frozen=True)
class Spaces:
    """A flat observation joins a Dict's entries in order, with Discrete ones one-hot.

    Pictures come last, as whole numbers from 0 to 255.
    A flat action is a Box's numbers, or a Discrete action's one value.
    """

    observation: Space
    action: Space
    emphasis: Any = field(default=1.0, compare=False)
    """A factor on each entry but the pixels, once it is standardised, or one for all."""
    inferred: bool = field(default=False, compare=False)
    """Whether they are only what some data shows: its sizes, and the range of its actions."""

    def __post_init__(self) -> None:
        _check_observation_space(self.observation)
        _check_action_space(self.action)
        for kind, size, least, most in (
            ("observation space", self.vector_size, int(not self.cameras), MAX_OBSERVATION_SIZE),
            ("set of pictures", self.observation_size - self.vector_size, 0, MAX_IMAGE_SIZE),
            ("action space", flatdim(self.action), 1, MAX_ACTION_SIZE),
        ):
            if not least <= size <= most:
                raise FleetlearnError(
                    f"The {kind} holds {size:,} numbers, and fleetlearn takes {least} to "
                    f"{most:,}. Change it with a Gymnasium wrapper."
                )
        factors = np.asarray(self.emphasis)
        fits = factors.dtype.kind in "iuf" and factors.shape in ((), (self.vector_size,))
        if not (fits and (np.isfinite(factors) & (factors > 0)).all()):
            raise FleetlearnError(
                f"The observation_emphasis must be {self.vector_size} numbers above zero, "
                "one for each entry of the flat observation that is no pixel."
            )

    @cached_property
    def observation_size(self) -> int:
        return flatdim(self.observation)

    @property
    def vector_size(self) -> int:
        """How many entries of a flat observation are no pixels."""
        return self.observation_size - sum(map(math.prod, self.cameras))

    @cached_property
    def cameras(self) -> tuple[ImageShape, ...]:
        return tuple(entry.image for entry in self._entries if entry.image)

    @cached_property
    def _entries(self) -> list[Entry]:
        return sorted(entries_of(self.observation), key=lambda entry: bool(entry.image))

    @property
    def action_size(self) -> int:
        return len(self.action_bounds[0])

    @property
    def choices(self) -> int | None:
        """How many Discrete actions there are, or None for a Box."""
        return int(self.action.n) if isinstance(self.action, Discrete) else None

    @cached_property
    def action_bounds(self) -> tuple[Float[np.ndarray, " act"], Float[np.ndarray, " act"]]:
        low, high = _ends(self.action)
        return np.ravel(low).astype(np.float32), np.ravel(high).astype(np.float32)

    def flatten_observations(self, batch: Any) -> Float[np.ndarray, "batch obs"]:
        """Flatten a sequence of observations, or a dict of such sequences.

        Raises:
            ValueError: with a phrase that says what is wrong with the observation.
        """
        parts = [entry.flatten(batch) for entry in self._entries]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def flatten_action(self, action: Any) -> Float[np.ndarray, " act"]:
        """Check one action and flatten it, clipping a Box action to its bounds.

        Raises:
            ValueError: with a phrase that says what is wrong with the action.
        """
        low, high = self.action_bounds
        value = as_numbers(action)
        if value.shape != self.action.shape and not value.size == len(low) == 1:
            raise ValueError(
                f"has shape {value.shape}, but {self.action} needs {self.action.shape}"
            )
        if not np.isfinite(value).all():
            raise ValueError(f"is not finite: {action}")
        flat = np.maximum(value.ravel(), low)
        flat = np.minimum(flat, high)
        if self.choices and flat.round() != value.ravel():
            raise ValueError(f"is {action}, which is not in {self.action}")
        return flat

    def native_actions(self, flat: Float[np.ndarray, "batch act"]) -> np.ndarray:
        """Return a batch of actions with the shape and type that the environment expects."""
        space: Any = self.action
        flat = np.clip(flat, *self.action_bounds)
        whole = space.dtype.kind != "f"
        actions = (flat.round() if whole else flat).astype(space.dtype).reshape(-1, *space.shape)
        # Rounding a float64 bound to float32 can put an action a hair outside it.
        return actions.clip(space.low, space.high) if space.dtype == np.float64 else actions

    def require_same(self, other: Self, ours: str, theirs: str) -> None:
        """Refuse spaces whose numbers would mean something else. Observed bounds may differ."""
        if self.inferred or other.inferred:
            sees_alike = (self.vector_size, self.cameras) == (other.vector_size, other.cameras)
            acts_alike = self._may_act_like(other) if self.inferred else other._may_act_like(self)
        else:
            sees_alike = _layout(self.observation) == _layout(other.observation)
            acts_alike = _same_actions(self.action, other.action)
        if not sees_alike:
            kind, spaces = "observation", (self.observation, other.observation)
        elif not acts_alike:
            kind, spaces = "action", (self.action, other.action)
        else:
            return
        raise FleetlearnError(
            f"{ours} has the {kind} space {spaces[0]}, but that of {theirs} is {spaces[1]}. "
            "They must be the same."
            + " To fit data to a task, train with --task."
            * (self.inferred or other.inferred)
        )

    def _may_act_like(self, known: Self) -> bool:
        """Data need not reach the bounds and may stray past them, but is not centred outside."""
        if self.choices or known.choices:
            return _layout(self.action) == _layout(known.action)
        centre, (low, high) = np.mean(self.action_bounds, axis=0), known.action_bounds
        return len(centre) == len(low) and bool(((low <= centre) & (centre <= high)).all())

    def to_json(self) -> dict[str, Any]:
        spaces = {"observation": _to_json(self.observation), "action": _to_json(self.action)}
        return spaces | ({"inferred": True} if self.inferred else {})

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        observation, action = _from_json(content["observation"]), _from_json(content["action"])
        return cls(observation, action, inferred=bool(content.get("inferred")))


def _check_observation_space(space: Space) -> None:
    if isinstance(space, Dict) and len(space):
        for entry in space.values():
            _check_observation_space(entry)
    elif not isinstance(space, Box | Discrete):
        raise FleetlearnError(
            f"The observation space {space} is not supported. Use Box, Discrete or a Dict of "
            "them; gymnasium.wrappers.FlattenObservation turns most others into a Box."
        )


def _check_action_space(space: Space) -> None:
    if not isinstance(space, Box | Discrete):
        raise FleetlearnError(
            f"The action space {space} is not supported. Use Box or Discrete, through a "
            "gymnasium.ActionWrapper if need be."
        )
    if isinstance(space, Box) and not space.is_bounded():
        raise FleetlearnError(
            f"The action space {space} is not supported, as it is unbounded. Give it finite bounds."
        )
    ends = np.array(_ends(space))
    limit = float(np.finfo(np.float32).max) if ends.dtype.kind == "f" else 2.0**24
    if (abs(ends.astype(float)) > limit).any():
        raise FleetlearnError(
            f"The action space {space} is not supported, as float32 cannot hold its actions. "
            f"Rescale them to within ±{limit:.3g} with a gymnasium.ActionWrapper."
        )


def _ends(space: Any) -> tuple[Any, Any]:
    if isinstance(space, Discrete):
        return int(space.start), int(space.start) + int(space.n) - 1
    return space.low, space.high


def _same_actions(ours: Space, theirs: Space) -> bool:
    # Gymnasium also compares a Discrete's dtype, which changes no meaning and is not recorded.
    return _layout(ours) == _layout(theirs) if isinstance(ours, Discrete) else ours == theirs


def _layout(space: Space) -> Any:
    if isinstance(space, Dict):
        return [(key, _layout(entry)) for key, entry in space.items()]
    if isinstance(space, Discrete):
        return space.start, space.n, "choices"
    return space.shape, image_shape(space)


def _to_json(space: Any) -> dict[str, Any]:
    if isinstance(space, Dict):
        return {"type": "Dict", "entries": [[key, _to_json(space[key])] for key in space]}
    if isinstance(space, Discrete):
        return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
    bounds = {"low": _bound_to_json(space.low), "high": _bound_to_json(space.high)}
    return {"type": "Box", "shape": list(space.shape), "dtype": space.dtype.name, **bounds}


def _bound_to_json(bound: np.ndarray) -> list[Any]:
    """One value stands for all when they are equal, and "inf" for what JSON cannot spell."""
    values = bound.ravel()
    values = values[:1] if (values == values[:1]).all() else values
    return [value if np.isfinite(value) else str(value) for value in values.tolist()]


def _from_json(content: dict[str, Any]) -> Space:
    if content["type"] == "Dict":
        return Dict([(key, _from_json(entry)) for key, entry in content["entries"]])
    if content["type"] == "Discrete":
        return Discrete(content["n"], start=content["start"])
    dtype, shape = content["dtype"], tuple(content["shape"])
    low, high = (np.resize(np.array(content[end], dtype), shape) for end in ("low", "high"))
    return Box(low, high, shape, dtype)

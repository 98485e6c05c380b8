"""Gymnasium's spaces as the flat float32 vectors that the log and the policies hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Space, flatdim
from jaxtyping import Float

from fleetlearn.errors import FleetlearnError

MAX_OBSERVATION_SIZE = 65_536
MAX_ACTION_SIZE = 1_024


@dataclass(frozen=True)
class Spaces:
    """A flat observation joins a Dict's entries in order, with Discrete ones one-hot.

    A flat action is a Box's numbers, or a Discrete action's one value.
    """

    observation: Space
    action: Space
    emphasis: Any = field(default=1.0, compare=False)
    """A factor on each flat observation once it is standardised, or one for all."""

    def __post_init__(self) -> None:
        _check_observation_space(self.observation)
        _check_action_space(self.action)
        for kind, size, limit in (
            ("observation", self.observation_size, MAX_OBSERVATION_SIZE),
            ("action", flatdim(self.action), MAX_ACTION_SIZE),
        ):
            if not 0 < size <= limit:
                raise FleetlearnError(
                    f"The {kind} space holds {size:,} numbers, and fleetlearn takes 1 to "
                    f"{limit:,}. Change it with a Gymnasium wrapper."
                )
        factors = np.asarray(self.emphasis)
        fits = factors.dtype.kind in "iuf" and factors.shape in ((), (self.observation_size,))
        if not (fits and (np.isfinite(factors) & (factors > 0)).all()):
            raise FleetlearnError(
                f"The observation_emphasis must be {self.observation_size} numbers above zero, "
                "one for each entry of the flat observation."
            )

    @cached_property
    def observation_size(self) -> int:
        return flatdim(self.observation)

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
        return _flatten(self.observation, batch, "")

    def flatten_action(self, action: Any) -> Float[np.ndarray, " act"]:
        """Check one action and flatten it, clipping a Box action to its bounds.

        Raises:
            ValueError: with a phrase that says what is wrong with the action.
        """
        low, high = self.action_bounds
        value = _as_numbers(action)
        if value.shape != self.action.shape and not value.size == len(low) == 1:
            raise ValueError(
                f"has shape {value.shape}, but {self.action} needs {self.action.shape}"
            )
        if not np.isfinite(value).all():
            raise ValueError(f"is not finite: {action}")
        flat = np.minimum(np.maximum(value.ravel(), low), high)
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
        if _layout(self.observation) != _layout(other.observation):
            kind, spaces = "observation", (self.observation, other.observation)
        elif not _same_actions(self.action, other.action):
            kind, spaces = "action", (self.action, other.action)
        else:
            return
        raise FleetlearnError(
            f"{ours} has the {kind} space {spaces[0]}, but that of {theirs} is {spaces[1]}. "
            "They must be the same."
        )

    def to_json(self) -> dict[str, Any]:
        return {"observation": _to_json(self.observation), "action": _to_json(self.action)}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        return cls(_from_json(content["observation"]), _from_json(content["action"]))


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
    return (space.start, space.n, "choices") if isinstance(space, Discrete) else space.shape


def _as_numbers(value: Any) -> np.ndarray:
    try:
        numbers = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ValueError(f"is not an array of numbers of one shape ({error})") from error
    if numbers.dtype.kind not in "biuf":
        raise ValueError(f"is not made of numbers: {value!r:.80}")
    with np.errstate(over="ignore"):
        return numbers.astype(np.float32)


def _flatten(space: Any, batch: Any, entry: str) -> np.ndarray:
    if isinstance(space, Dict):
        parts = [_flatten(space[key], _pick(batch, key), f"{entry}[{key!r}]") for key in space]
        return np.concatenate(parts, axis=1)
    place = f" in its entry {entry}" if entry else ""
    values = _as_numbers(batch)
    if values.ndim == 0 or values.shape[1:] != space.shape:
        raise ValueError(f"has shape {values.shape[1:]}{place}, but {space} needs {space.shape}")
    if not np.isfinite(values).all():
        raise ValueError(f"is not finite{place}: it holds {values[~np.isfinite(values)][0]}")
    if isinstance(space, Box):
        return values.reshape(len(values), space.low.size)
    one_hot = values[:, None] == space.start + np.arange(space.n)
    if not one_hot.any(axis=1).all():
        raise ValueError(f"is {values[~one_hot.any(axis=1)][0]:g}{place}, which is not in {space}")
    return one_hot.astype(np.float32)


def _pick(batch: Any, key: str) -> Any:
    try:
        return batch[key] if isinstance(batch, Mapping) else [item[key] for item in batch]
    except (KeyError, IndexError, TypeError) as error:
        raise ValueError(f"is not a dict with the entry {key!r}") from error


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

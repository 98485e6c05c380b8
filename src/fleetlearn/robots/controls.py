"""How a person's keys, pointer and gamepad become a flat action. The console applies it."""

import json
import math
import os
import re
from collections.abc import Sequence
from dataclasses import MISSING, asdict, dataclass, fields
from pathlib import Path
from typing import Any, Self

from fleetlearn.errors import FleetlearnError, suggest
from fleetlearn.robots.inputs import (
    CHOICE_KEYS,
    DOWN,
    LEFT,
    RIGHT,
    UP,
    check_inputs,
    usual_axis,
    usual_choices,
)
from fleetlearn.robots.spaces import Spaces


@dataclass(frozen=True, kw_only=True)
class Axis:
    """One entry of a Box action. Inputs pull it from its rest towards one bound or the other."""

    entry: int
    name: str = ""
    less: Sequence[str] = ()
    more: Sequence[str] = ()
    rest: float | None = None
    """Its value when left alone. By default 0, or mid-range if 0 is out of bounds."""
    key_strength: float = 1.0
    """How much of the way to the bound a key pulls."""
    ramp_seconds: float = 0.0
    """How long a key takes to pull that far."""

    def __post_init__(self) -> None:
        _check_whole("entry", self.entry)
        _check_text("name", self.name)
        check_inputs("less", self.less)
        check_inputs("more", self.more)
        if self.rest is not None:
            _check_number("rest", self.rest, -math.inf, math.inf)
        _check_number("key_strength", self.key_strength, 0.01, 1)
        _check_number("ramp_seconds", self.ramp_seconds, 0, 10)


@dataclass(frozen=True, kw_only=True)
class Choice:
    """One value of a Discrete action."""

    value: int
    name: str = ""
    inputs: Sequence[str] = ()

    def __post_init__(self) -> None:
        _check_whole("value", self.value)
        _check_text("name", self.name)
        check_inputs("inputs", self.inputs)


@dataclass(frozen=True, kw_only=True)
class Aim:
    """Makes the pointer say where a thing in the picture should go. Otherwise it is a joystick."""

    colour: str
    """As `#rrggbb`. The console finds the thing by it."""
    reach: float
    """How far from the thing the pointer pulls fully, as a share of the picture's width."""

    def __post_init__(self) -> None:
        if not (isinstance(self.colour, str) and re.fullmatch("#[0-9a-fA-F]{6}", self.colour)):
            raise FleetlearnError(f'colour is {self.colour!r:.80}. Write it like "#2850d2".')
        _check_number("reach", self.reach, 0.001, 1)


@dataclass(frozen=True, kw_only=True)
class Controls:
    """`axes` are for a Box action, and `choices` for a Discrete one."""

    axes: Sequence[Axis] = ()
    choices: Sequence[Choice] = ()
    aim: Aim | None = None
    hz: float | None = None
    """The pace at which the server runs its own copies of the task for a person."""
    coast: bool = False
    """Whether letting go sends the axes' rest. Otherwise the robot holds."""
    once: bool = False
    """Whether a press is one step."""
    repeat: bool = False
    """With `once`: whether a press that is held goes on stepping."""
    sweep_seconds: float = 4.0
    """If actions are positions: how long a full pull takes from one bound to the other."""
    hint: str = ""
    """A sentence for the operator."""

    def __post_init__(self) -> None:
        if self.hz is not None:
            _check_number("hz", self.hz, 0.1, 1000)
        _check_number("sweep_seconds", self.sweep_seconds, 0.1, 600)
        _check_text("hint", self.hint)
        for name in ("coast", "once", "repeat"):
            if not isinstance(value := getattr(self, name), bool):
                raise FleetlearnError(f"{name} is {value!r:.80}. It must be true or false.")
        if bool(self.axes) == bool(self.choices):
            raise FleetlearnError("Give either axes, for a Box action, or choices, for a Discrete.")
        if self.coast and (self.once or self.choices):
            raise FleetlearnError("coast goes with neither once nor choices. Leave it out.")
        if self.repeat and not self.once:
            raise FleetlearnError("repeat means nothing without once. Set both, or neither.")
        numbers = [axis.entry for axis in self.axes] + [choice.value for choice in self.choices]
        if twice := [number for number in numbers if numbers.count(number) > 1]:
            kind = "entry" if self.axes else "value"
            raise FleetlearnError(f"The {kind} {twice[0]} is there twice. Join its inputs in one.")

    @classmethod
    def usual(cls, spaces: Spaces) -> Self:
        """Arrows, pointer and left stick first. What gets no key can be driven on the screen."""
        if count := spaces.choices:
            first = int(spaces.action_bounds[0][0])
            keys = [[key] for key in CHOICE_KEYS] + [[]] * count
            choices = [
                Choice(value=first + place, inputs=(*keys[place], *more))
                for place, more in enumerate(usual_choices(count))
            ]
            return cls(choices=tuple(choices))
        pairs = [usual_axis(entry, spaces.action_size) for entry in range(spaces.action_size)]
        axes = [Axis(entry=entry, less=less, more=more) for entry, (less, more) in enumerate(pairs)]
        return cls(axes=tuple(axes))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a JSON file whose keys are this class's fields."""
        try:
            content = json.loads(Path(path).read_bytes())
        except OSError as error:
            raise FleetlearnError(f"Cannot read the controls {path}: {error.strerror}.") from None
        except (ValueError, RecursionError) as error:
            raise FleetlearnError(f"The controls {path} are not JSON: {error}.") from None
        return _build(cls, content, f"In {path}")

    def check(self, spaces: Spaces) -> None:
        """Refuse controls that were made for another action."""
        if bool(spaces.choices) != bool(self.choices):
            has, needs = ("choices", "axes") if self.choices else ("axes", "choices")
            raise FleetlearnError(
                f"The controls have {has}, but the action space is {spaces.action}. Give {needs}."
            )
        low, high = spaces.action_bounds
        for choice in self.choices:
            if not low[0] <= choice.value <= high[0]:
                raise FleetlearnError(
                    f"The controls have the choice {choice.value}, which is not in "
                    f"{spaces.action}. Use {low[0]:g} to {high[0]:g}."
                )
        for axis in self.axes:
            if not 0 <= axis.entry < len(low):
                raise FleetlearnError(
                    f"The controls drive entry {axis.entry}, which the action does not have. "
                    f"Use 0 to {len(low) - 1}."
                )
            if axis.rest is not None and not low[axis.entry] <= axis.rest <= high[axis.entry]:
                raise FleetlearnError(
                    f"The controls rest entry {axis.entry} at {axis.rest:g}, which is out of "
                    f"bounds. Use {low[axis.entry]:g} to {high[axis.entry]:g}."
                )

    def to_json(self) -> dict[str, Any]:
        return json.loads(json.dumps(asdict(self)))


def _build(kind: Any, content: Any, place: str) -> Any:
    known = {field.name: field for field in fields(kind)}
    listed = ", ".join(known)
    if not isinstance(content, dict):
        raise FleetlearnError(f"{place}: {content!r:.80} must be an object. Its keys are {listed}.")
    for key in sorted(content.keys() - known):
        raise FleetlearnError(
            f"{place}: there is no key {key!r}.{suggest(key, known)} Use {listed}."
        )
    for key in known.keys() - content:
        if known[key].default is MISSING:
            raise FleetlearnError(f"{place}: {key} is missing. Add it.")
    values = {key: _read(key, value, place) for key, value in content.items()}
    try:
        return kind(**values)
    except FleetlearnError as error:
        raise FleetlearnError(f"{place}: {error}") from None


def _read(key: str, value: Any, place: str) -> Any:
    if key == "aim" and value is not None:
        return _build(Aim, value, f"{place}, aim")
    if kind := {"axes": Axis, "choices": Choice}.get(key):
        if not isinstance(value, list):
            raise FleetlearnError(f"{place}: {key} is {value!r:.80}. It must be a list.")
        return tuple(_build(kind, item, f"{place}, {key}[{i}]") for i, item in enumerate(value))
    return tuple(value) if isinstance(value, list) else value


def _check_whole(name: str, value: Any) -> None:
    if type(value) is not int:
        raise FleetlearnError(f"{name} is {value!r:.80}. It must be a whole number.")


def _check_text(name: str, value: Any) -> None:
    if not isinstance(value, str):
        raise FleetlearnError(f"{name} is {value!r:.80}. It must be text.")


def _check_number(name: str, value: Any, least: float, most: float) -> None:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not (is_number and least <= value <= most and abs(value) < 1e39):
        limits = f" from {least:g} to {most:g}" if math.isfinite(least) else ""
        raise FleetlearnError(f"{name} is {value!r:.80}. It must be a number{limits}.")


COMPASS = (
    Axis(entry=0, name="x", less=(*LEFT, "KeyQ", "KeyZ"), more=(*RIGHT, "KeyE", "KeyC")),
    Axis(entry=1, name="y", less=(*DOWN, "KeyZ", "KeyC"), more=(*UP, "KeyQ", "KeyE")),
)
"""For a move in a picture's plane. The keys round W, A, S and D are the diagonals."""

CAR = (
    Axis(entry=0, name="steering", less=RIGHT, more=LEFT, key_strength=0.5, ramp_seconds=0.6),
    Axis(
        entry=1,
        name="throttle",
        less=(*DOWN, "Button6"),
        more=(*UP, "Button7"),
        key_strength=0.7,
        ramp_seconds=0.15,
    ),
)
"""A key is all or nothing, and at full strength one tap would put a car off the road."""

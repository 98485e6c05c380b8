"""The names of a person's inputs, each of which pulls with a strength from 0 to 1.

A key goes by its place on the keyboard, as in a browser's `KeyboardEvent.code`.
"""

import re
import string
from typing import Any

from fleetlearn.errors import FleetlearnError, suggest

LEFT = ("ArrowLeft", "KeyA", "PointerLeft", "Axis0-", "Button14")
RIGHT = ("ArrowRight", "KeyD", "PointerRight", "Axis0+", "Button15")
DOWN = ("ArrowDown", "KeyS", "PointerDown", "Axis1+", "Button13")
UP = ("ArrowUp", "KeyW", "PointerUp", "Axis1-", "Button12")
CHOICE_KEYS = tuple(f"Digit{digit}" for digit in "1234567890")

RESERVED = {
    "Enter": "taking over and handing back",
    "Space": "stopping a robot",
    "Escape": "stopping all robots",
    "Backspace": "discarding a takeover",
    "KeyR": "confirming a hard reset",
    "KeyP": "marking a success",
    "KeyN": "marking a failure",
    "KeyB": "going on a break",
    "Slash": "its help",
}
"""The console's own keys."""

_SIDES = ("Left", "Right", "Down", "Up")
_NAMED = (
    *(f"{device}{side}" for device in ("Arrow", "Pointer") for side in _SIDES),
    *(f"Key{letter}" for letter in string.ascii_uppercase),
    *(f"{block}{digit}" for block in ("Digit", "Numpad") for digit in string.digits),
    *("Comma", "Period", "Semicolon", "Quote", "Minus", "Equal", "BracketLeft", "BracketRight"),
    *("PageUp", "PageDown", "Home", "End"),
)
_GAMEPAD = re.compile(r"Axis(0|[1-9][0-9]?)[+-]|(Button|Pedal)(0|[1-9][0-9]?)")
_FURTHER_AXES = (
    (("KeyA", "Axis2-"), ("KeyD", "Axis2+")),
    (("KeyS", "Axis3+"), ("KeyW", "Axis3-")),
    (("KeyQ", "Button6"), ("KeyE", "Button7")),
    (("KeyJ", "Button4"), ("KeyL", "Button5")),
    *(((f"Key{less}",), (f"Key{more}",)) for less, more in ("KI", "UO", "FH", "GT", "ZX", "CV")),
)

Inputs = tuple[str, ...]


def check_inputs(field: str, names: Any) -> None:
    if not (isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)):
        raise FleetlearnError(f'{field} is {names!r:.80}. It must be a list, like ["KeyA"].')
    for name in names:
        if name in RESERVED:
            raise FleetlearnError(
                f"The console keeps {name} for {RESERVED[name]}. Use another key."
            )
        if name not in _NAMED and not _GAMEPAD.fullmatch(name):
            near = suggest(name, _NAMED) if len(name) > 1 else ""
            raise FleetlearnError(
                f"There is no input named {name!r:.80}.{near} Inputs are named like KeyA, Digit1, "
                "ArrowUp, PointerLeft, Axis0-, Axis0+, Button7 and Pedal2."
            )


def usual_axis(entry: int, entries: int) -> tuple[Inputs, Inputs]:
    """Return what lowers an entry of a Box action, and what raises it."""
    if entry >= 2:
        return _FURTHER_AXES[entry - 2] if entry - 2 < len(_FURTHER_AXES) else ((), ())
    less, more = ((LEFT, RIGHT), (DOWN, UP))[entry]
    # In a longer action, the letters are needed for the next two entries.
    return (less, more) if entries <= 2 else (_without_letters(less), _without_letters(more))


def usual_choices(count: int) -> list[Inputs]:
    """Return the directions for each Discrete action. Two or three mostly run left to right."""
    if count == 2:
        return [LEFT, RIGHT]
    if count == 3:
        return [LEFT, DOWN, RIGHT]
    return [LEFT, DOWN, RIGHT, UP, *[()] * count][:count]


def _without_letters(names: Inputs) -> Inputs:
    return tuple(name for name in names if not name.startswith("Key"))

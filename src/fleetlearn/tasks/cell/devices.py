"""What a cell needs of a camera and an arm.

It calls each device from one thread, one call at a time, and with a deadline. Any exception stops
the cell and is shown to the operator.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.camera import Picture


class Fault(FleetlearnError):
    """Something that a person must put right before the cell goes on."""


class Pose(NamedTuple):
    """The middle of the upright pusher's lower edge, in metres in the arm's frame, with z up."""

    x: float
    y: float
    z: float
    angle: float
    """Of the normal to the pusher's faces, in radians anticlockwise from x."""

    @property
    def place(self) -> complex:
        return complex(self.x, self.y)


class Move(NamedTuple):
    """A straight line that ends at rest."""

    pose: Pose
    speed: float
    """In metres a second."""


class Arm(Protocol):
    def pose(self) -> Pose:
        """Return where the pusher is, as measured."""
        ...

    def start(self, path: Sequence[Move]) -> None:
        """Begin these moves, and return without waiting for them."""
        ...

    def is_moving(self) -> bool:
        """Whether the path is still under way. Raise if it has failed."""
        ...

    def stop(self) -> None:
        """Come to rest and forget the path. It may be at rest already."""
        ...


class Camera(Protocol):
    def read(self) -> Picture:
        """Return a new RGB array, of a frame that was exposed after this call began."""
        ...

    def close(self) -> None: ...

"""Where the workspace of `block-push`, which runs from −1 to 1, lies in an arm's frame."""

import math
from dataclasses import dataclass

import numpy as np

from fleetlearn.errors import FleetlearnError
from fleetlearn.tasks.block_push.camera import FIELD_OF_VIEW
from fleetlearn.tasks.block_push.contact import SIDE
from fleetlearn.tasks.cell.devices import Pose


@dataclass(frozen=True, kw_only=True)
class Layout:
    """In metres and seconds, in the arm's frame. The workspace's sides lie along x and y."""

    centre: tuple[float, float]
    """Of the workspace and the obstacle."""
    table_height: float
    """The z at which the pusher would touch the table."""
    park: tuple[float, float]
    """Where the pusher waits. There the arm must hide no part of the workspace from the camera."""
    cube_side: float = 0.03
    """The workspace, the obstacle, the pusher and the pushes are in proportion to it."""
    cube_hue: float = 225.0
    """In degrees: red is 0, green 120 and blue 240."""
    lift: float = 0.12
    """How far over the table the pusher travels. It must clear the obstacle."""
    travel_speed: float = 0.25
    push_speed: float = 0.1
    """Also that of coming down."""
    push_seconds: float = 10.0
    """The longest that the arm may take from park to park, and the pace of the policy's pushes."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not np.isfinite(value).all():
                raise FleetlearnError(f"The layout's {name} must be finite, unlike {value}.")
        limits = {
            "cube_side": (0.01, 0.2),
            "lift": (1.5 * self.cube_side, 1),
            "travel_speed": (0.001, 1),
            "push_speed": (0.001, 1),
            "push_seconds": (1.1, 100),
        }
        for name, (least, most) in limits.items():
            if not least <= getattr(self, name) <= most:
                raise FleetlearnError(
                    f"The layout's {name} must be from {least:g} to {most:g}, in metres and "
                    f"seconds, not {getattr(self, name):g}."
                )
        park = self.to_workspace(complex(*self.park))
        if not FIELD_OF_VIEW < max(abs(park.real), abs(park.imag)) < 5:
            raise FleetlearnError(
                f"The park must be {FIELD_OF_VIEW * self.unit:.2f} to {5 * self.unit:.2f} m from "
                "the centre along x or y, so that it is beside the workspace."
            )

    @property
    def unit(self) -> float:
        """Half the workspace's side."""
        return self.cube_side / SIDE

    @property
    def parked(self) -> Pose:
        return Pose(*self.park, self.table_height + self.lift, 0.0)

    def to_workspace(self, place: complex) -> complex:
        return (place - complex(*self.centre)) / self.unit

    def to_arm(self, point: complex) -> complex:
        return complex(*self.centre) + point * self.unit

    def lowered(self, point: complex, heading: float) -> Pose:
        """Either face can push, so the wrist never turns more than a quarter from its park."""
        place, angle = self.to_arm(point), math.remainder(heading, math.pi)
        return Pose(place.real, place.imag, self.table_height + self.cube_side / 4, angle)

    def raised(self, pose: Pose) -> Pose:
        return pose._replace(z=max(pose.z, self.parked.z))

    def contains(self, pose: Pose) -> bool:
        """Whether it is over the rectangle that spans the workspace and the park."""
        point, park = self.to_workspace(pose.place), self.to_workspace(self.parked.place)
        return all(
            min(-1, end) - SIDE <= part <= max(1, end) + SIDE
            for part, end in ((point.real, park.real), (point.imag, park.imag))
        )

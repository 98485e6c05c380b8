"""The NoCrash benchmark in Town01 (Codevilla, Santana, López and Gaidon, 2019)."""

from typing import NamedTuple

TOWN = "Town01"

ROUTES = (
    *((79, 227), (105, 21), (129, 88), (19, 105), (231, 212)),
    *((252, 192), (222, 120), (202, 226), (11, 17), (79, 247)),
    *((3, 177), (191, 114), (235, 240), (4, 54), (17, 207)),
    *((223, 212), (154, 66), (187, 123), (129, 56), (114, 6)),
    *((40, 192), (176, 123), (121, 187), (238, 225), (219, 154)),
)
"""The numbers of each start and goal among the spawn points, as DI-drive lists them for 0.9.9."""


class Traffic(NamedTuple):
    vehicles: int
    walkers: int


EMPTY = Traffic(vehicles=0, walkers=0)
REGULAR = Traffic(vehicles=20, walkers=50)


def seconds_allowed(metres: float) -> float:
    """Enough to drive a route at 5 km/h, and 20 s more."""
    return metres / (5 / 3.6) + 20

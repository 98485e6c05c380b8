"""A town of two blocks in OpenDRIVE, laid out like Town01: a ring, a street across, two T's.

    +---- north ----+        The junctions are at (0, 0) and (0, HEIGHT). Each road has a
3   |       | 1     |   2    lane each way and two pavements. Street 1 runs north, and the
    +---- south ----+        half rings 2 and 3 run anticlockwise.
"""

import cmath
import math
from itertools import permutations

LANE = 4.0
HEIGHT = 60.0
JUNCTION = 10.0
"""From a junction's middle to where its roads begin."""
CORNER = 12.0
STRAIGHT = 20.0

_QUARTER = math.pi / 2
_NORTH = HEIGHT * 1j
# Each junction's middle, and its arms: a road, which of its ends, and the way out of the junction.
_JUNCTIONS = {
    100: (0j, [(1, "start", 1j), (2, "start", 1), (3, "end", -1)]),
    200: (_NORTH, [(1, "end", -1j), (2, "end", 1), (3, "start", -1)]),
}
_LANE_IN = {"start": 1, "end": -1}


def town():
    bend = CORNER * _QUARTER, 1 / CORNER
    half_ring = [(STRAIGHT, 0), bend, (HEIGHT - 2 * CORNER, 0), bend, (STRAIGHT, 0)]
    parts = [
        _street(1, JUNCTION * 1j, 1j, [(HEIGHT - 2 * JUNCTION, 0)], 100, 200),
        _street(2, JUNCTION, 1, half_ring, 100, 200),
        _street(3, _NORTH - JUNCTION, -1, half_ring, 200, 100),
        *(_junction(number, *layout) for number, layout in _JUNCTIONS.items()),
    ]
    return document(parts)


def dead_end():
    return document([_road(1, -1, 0j, 1, [(30.0, 0)], "", _section(0, [1], [-1]))])


def document(parts):
    header = "<header><geoReference>+lat_0=0 +lon_0=0</geoReference></header>"
    return f"<OpenDRIVE>{header}{''.join(parts)}</OpenDRIVE>"


def _street(number, start, direction, pieces, first_junction, last_junction):
    links = (
        f'<predecessor elementType="junction" elementId="{first_junction}"/>'
        f'<successor elementType="junction" elementId="{last_junction}"/>'
    )
    # The second section starts off the grid of whole metres.
    sections = [
        _section(s, [1, 2], [-1, -2], lambda lane, end=end: f'<{end} id="{lane}"/>')
        for s, end in ((0, "successor"), (15.3, "predecessor"))
    ]
    return _road(number, -1, start, direction, pieces, links, "".join(sections))


def _junction(number, middle, arms):
    roads, connections = [], []
    for i, ((source, leaves, way_in), (target, joins, way_out)) in enumerate(permutations(arms, 2)):
        turn = round((way_out / -way_in).imag)
        piece = JUNCTION * (_QUARTER if turn else 2), turn / JUNCTION
        links = (
            f'<predecessor elementType="road" elementId="{source}" contactPoint="{leaves}"/>'
            f'<successor elementType="road" elementId="{target}" contactPoint="{joins}"/>'
        )
        ends = f'<predecessor id="{_LANE_IN[leaves]}"/><successor id="{-_LANE_IN[joins]}"/>'
        section = _section(0, [], [-1], lambda _, ends=ends: ends)
        start, road = middle + JUNCTION * way_in, number + 1 + i
        roads.append(_road(road, number, start, -way_in, [piece], links, section))
        connections.append(
            f'<connection id="{i}" incomingRoad="{source}" connectingRoad="{road}" '
            f'contactPoint="start"><laneLink from="{_LANE_IN[leaves]}" to="-1"/></connection>'
        )
    return f'{"".join(roads)}<junction id="{number}">{"".join(connections)}</junction>'


def _road(number, junction, place, direction, pieces, links, sections):
    s, shapes = 0.0, []
    for length, curvature in pieces:
        shape = f'<arc curvature="{curvature}"/>' if curvature else "<line/>"
        shapes.append(
            f'<geometry s="{s}" x="{place.real}" y="{place.imag}" hdg="{cmath.phase(direction)}" '
            f'length="{length}">{shape}</geometry>'
        )
        turn = cmath.rect(1, length * curvature)
        place += direction * ((turn - 1) / (1j * curvature) if curvature else length)
        s, direction = s + length, direction * turn
    return (
        f'<road id="{number}" junction="{junction}" length="{s}"><link>{links}</link>'
        f"<planView>{''.join(shapes)}</planView><lanes>{sections}</lanes></road>"
    )


def _section(s, left, right, links=lambda _: ""):
    def lane(number):
        kind, mark = [("none", "broken"), ("driving", "curb"), ("sidewalk", "none")][abs(number)]
        width = f'<width sOffset="0" a="{LANE}" b="0" c="0" d="0"/>' if number else ""
        return (
            f'<lane id="{number}" type="{kind}"><link>{links(number) if number else ""}</link>'
            f'{width}<roadMark sOffset="0" type="{mark}"/></lane>'
        )

    sides = {"left": left, "center": [0], "right": right}
    lanes = "".join(f"<{side}>{''.join(map(lane, ids))}</{side}>" for side, ids in sides.items())
    return f'<laneSection s="{s}">{lanes}</laneSection>'

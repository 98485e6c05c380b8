"""Which of a source's columns are the observation, the action and the flags."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from gymnasium.spaces import Discrete

from fleetlearn.data.frames import ImageShape
from fleetlearn.datasets import names
from fleetlearn.datasets.parts import Part
from fleetlearn.datasets.source import NO_NUMBERS, Source, listed
from fleetlearn.errors import suggest
from fleetlearn.robots.entries import entries_of
from fleetlearn.robots.spaces import MAX_OBSERVATION_SIZE, Spaces

_SLICE = re.compile(r"(.+)\[(-?\d+)?:(-?\d+)?\]")


def choose_action(source: Source, wanted: Spaces | None) -> list[Part]:
    given = source.options.action_columns
    parts = _parts(source, given or _usual(source, names.ACTION), "action")
    for part in () if given or wanted else parts:
        if sum(side > 1 for side in part.column.shape) > 1:
            raise source.complaint(
                f"has a table of shape {part.column.shape} for {part.name} in each row, which may "
                "be a whole episode. Save one frame in each row or, if that is one action, say so "
                f"with --action-columns {part.name}."
            )
    return parts


def choose_observation(source: Source, wanted: Spaces | None) -> list[Part]:
    """Return the numbers and then the pictures, to suit the `wanted` spaces where they can."""
    patterns = source.options.observation_columns or _by_key(source, wanted)
    parts = _parts(source, patterns or _usual_observation(source, wanted), "observation")
    numbers = [part for part in parts if not part.picture]
    pictures = [part for part in parts if part.picture]
    spaces = [e.space for e in entries_of(wanted.observation) if not e.image] if wanted else []
    if len(spaces) == len(numbers):
        numbers = [
            replace(part, one_hot=space) if isinstance(space, Discrete) and part.size == 1 else part
            for part, space in zip(numbers, spaces, strict=True)
        ]
    shapes = wanted.cameras if wanted and len(wanted.cameras) == len(pictures) else None
    for place, part in enumerate(pictures):
        pictures[place] = _resize(part, shapes[place] if shapes else None, source)
    return numbers + pictures


def choose_signals(source: Source) -> dict[str, str]:
    """Return the column of the reward and of each flag that there is, by role."""
    single = [name for name, column in source.columns.items() if column.size == 1]
    roles = {"reward": names.REWARD, "intervention": names.INTERVENTION, **names.FLAGS}
    found = {role: names.find_signal(single, usual) for role, usual in roles.items()}
    given = source.options.intervention_column
    # Words for whether a person drove must not be passed over, but those for a reward may.
    found = {r: n for r, n in found.items() if r == "intervention" or n in _numbers(source)}
    if given is not None:
        named = None if source.options.ignores_flags else one_column(source, given, "intervention")
        found |= {"intervention": named, "autonomous": None}
    return {role: _readable(source, name) for role, name in found.items() if name}


def one_column(source: Source, given: str, role: str) -> str:
    name = (
        given if given in source.columns else names.find_one(source.columns, [names.plain(given)])
    )
    if name is None or source.columns[name].size != 1:
        raise source.complaint(
            f"has no column {given!r} with one value in each row, for --{role}-column."
            f"{suggest(given, source.columns)} {source.listing()}"
        )
    return _readable(source, name, text=role == "episode")


def _usual_observation(source: Source, wanted: Spaces | None) -> list[str]:
    columns = source.columns
    found = list(source.usual_observation or _usual(source, names.OBSERVATION))
    pictures = [n for n, c in columns.items() if c.is_picture and names.is_current(n)]
    if wanted:
        return found + pictures * bool(wanted.cameras)
    return found + [n for n in pictures if source.observes_pictures and not columns[n].fault]


def _usual(source: Source, usual: Sequence[str]) -> list[str]:
    texts = [name for name, column in source.columns.items() if column.is_text]
    if passed_over := names.find_vector(texts, usual):
        source.warnings[f"left_out:{usual[0]}"] = (
            f"The {usual[0]} lacks {listed(passed_over, 8)}, which holds text and no plain numbers."
        )
    return names.find_vector(_numbers(source), usual)


def _numbers(source: Source) -> list[str]:
    return [n for n, column in source.columns.items() if not (column.is_picture or column.is_text)]


def _by_key(source: Source, wanted: Spaces | None) -> list[str]:
    """Return a column for each entry of a Dict observation, or nothing unless all have one."""
    spellings = {names.short(name): name for name in source.columns}
    keys = [names.short("/".join(e.keys)) for e in entries_of(wanted.observation)] if wanted else []
    return [spellings[key] for key in keys] if all(k and k in spellings for k in keys) else []


def _parts(source: Source, patterns: Sequence[str], role: str) -> list[Part]:
    if not patterns:
        raise source.complaint(
            f"has no {role} under a usual name. Name it with --{role}-columns. {source.listing()}"
        )
    parts = []
    for pattern in patterns:
        cut = None if pattern in source.columns else _SLICE.fullmatch(pattern)
        ends = [end and int(end) for end in cut.groups()[1:]] if cut else [None]
        if not (found := names.find_named(source.columns, cut[1] if cut else pattern)):
            raise source.complaint(
                f"has no column {pattern!r} for --{role}-columns."
                f"{suggest(pattern, source.columns)} {source.listing()}"
            )
        for name in found:
            column = source.columns[_readable(source, name)]
            parts.append(Part(name, column, range(column.size)[slice(*ends)]))
            if not parts[-1].entries or (column.is_picture and (cut or role == "action")):
                raise source.complaint(f"has no numbers in {pattern}. {source.listing()}")
    if (size := sum(part.size for part in parts if not part.picture)) > MAX_OBSERVATION_SIZE:
        raise source.complaint(
            f"has {size:,} numbers in each {role}, and fleetlearn reads {MAX_OBSERVATION_SIZE:,}. "
            f"Name fewer with --{role}-columns. {source.listing()}"
        )
    return parts


def _readable(source: Source, name: str, *, text: bool = False) -> str:
    column = source.columns[name]
    if fault := NO_NUMBERS if column.is_text and not text else column.fault:
        raise source.complaint(f"has the column {name}, but {fault}")
    return name


def _resize(part: Part, wanted: ImageShape | None, source: Source) -> Part:
    assert part.picture
    height, width, channels = part.picture
    if wanted is None:
        rows = min(source.options.picture_height or height, height)
        wanted = rows, max(round(width * rows / height), 16), channels
    # A picture of another form is left as it is, and then refused.
    elif not (math.isclose(wanted[1] / wanted[0], width / height, rel_tol=0.03)):
        return part
    return replace(part, resized=(*wanted[:2], channels))

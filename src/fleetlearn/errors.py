"""The one exception that a user's mistake raises."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class FleetlearnError(Exception):
    """A problem that the user can fix. Its message names the cause and the fix."""


def unknown_name(kind: str, name: str, known: Iterable[str], choices: str) -> FleetlearnError:
    """Say that `name` is no `kind`, suggest the nearest of `known`, and state the choices."""
    spellings = {option.lower(): option for option in known}
    near = [spellings[match] for match in difflib.get_close_matches(name.lower(), spellings)]
    hint = f" Did you mean {' or '.join(near)}?" if near else ""
    return FleetlearnError(f"There is no {kind} named {name!r}.{hint} {choices}")


def blame(culprit: str, error: Exception) -> FleetlearnError:
    """Say that the user's own code raised `error`, and on which line."""
    place = ""
    frame = error.__traceback__
    while frame and (frame := frame.tb_next):
        place = f" ({frame.tb_frame.f_code.co_filename}, line {frame.tb_lineno})"
    return FleetlearnError(f"{culprit} raised {type(error).__name__}: {error}{place}")


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Turn whatever the user's own code raises into one message."""
    try:
        yield
    except FleetlearnError:
        raise
    except Exception as error:
        raise blame(culprit, error) from error

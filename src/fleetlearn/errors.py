"""The one exception that a user's mistake raises."""

import difflib
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class FleetlearnError(Exception):
    """A problem that the user can fix. Its message names the cause and the fix."""


def unknown_name(kind: str, name: str, known: Iterable[str], choices: str) -> FleetlearnError:
    """Say that `name` is no `kind`, suggest the nearest of `known`, and state the choices."""
    return FleetlearnError(f"There is no {kind} named {name!r}.{suggest(name, known)} {choices}")


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence to append that offers the nearest of `known`, or nothing."""
    spellings = {option.lower(): option for option in known}
    near = [spellings[match] for match in difflib.get_close_matches(name.lower(), spellings)]
    return f" Did you mean {' or '.join(near)}?" if near else ""


def blame(culprit: str, error: Exception) -> FleetlearnError:
    """Say that the user's own code raised `error`, and on which line."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    # The line to mend is the user's last, not one deep in a library that it called.
    frames = [frame for frame in frames if not _is_library(frame.filename)] or frames
    unplaced = isinstance(error, SyntaxError) or not frames  # A SyntaxError names its own line.
    place = "" if unplaced else f" ({frames[-1].filename}, line {frames[-1].lineno})"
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


def _is_library(file: str) -> bool:
    homes = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    homes.append(str(Path(__file__).parent))
    return file.startswith("<frozen") or any(Path(file).is_relative_to(home) for home in homes)

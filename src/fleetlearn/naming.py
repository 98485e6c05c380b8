"""Going between the user's objects and their `MODULE:NAME` names."""

import dataclasses
import importlib
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np

from fleetlearn.errors import FleetlearnError, blame, suggest


def import_named(name: str) -> Any:
    """Import `MODULE:NAME`, looking in the current folder too."""
    module, _, attribute = name.partition(":")
    if not module or not attribute or module.endswith(".py") or "/" in module:
        raise FleetlearnError(
            f"{name!r} is not of the form MODULE:NAME. For `expert` in the file tasks/mine.py, "
            "write tasks.mine:expert."
        )
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    importlib.invalidate_caches()  # A notebook may have written the file a moment ago.
    try:
        found = importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise FleetlearnError(
            f"Cannot import {name}: there is no module named {error.name!r}. "
            "Install it, or run from the folder that holds it."
        ) from error
    except Exception as error:
        raise blame(f"Importing {name}", error) from error
    for word in attribute.split("."):
        if not hasattr(found, word):
            known = [option for option in dir(found) if not option.startswith("_")]
            advice = suggest(word, known) or " Check the part after the colon."
            raise FleetlearnError(f"Cannot import {name}: there is no attribute {word!r}.{advice}")
        found = getattr(found, word)
    return found


def name_of(thing: Any) -> str:
    """Return the `MODULE:NAME` of a function, a class, or an object's class."""
    named = thing if hasattr(thing, "__qualname__") else type(thing)
    return f"{named.__module__}:{named.__qualname__}"


def describe(part: Any) -> Any:
    """Return a part's name and settings as JSON data, to record and to compare."""
    if isinstance(part, np.ndarray | np.generic):
        return describe(part.tolist())
    if isinstance(part, Path) or (isinstance(part, float) and not math.isfinite(part)):
        return str(part)
    if part is None or isinstance(part, bool | int | float | str):
        return part
    if isinstance(part, list | tuple):
        return [describe(item) for item in part]
    if isinstance(part, dict):
        return {str(name): describe(item) for name, item in part.items()}
    if dataclasses.is_dataclass(part) and not isinstance(part, type):
        fields = {f.name: describe(getattr(part, f.name)) for f in dataclasses.fields(part)}
        return {"part": name_of(part), **fields}
    return name_of(part)

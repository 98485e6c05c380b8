"""How to read recorded data. The command line takes its options from here: load nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from fleetlearn.errors import FleetlearnError

Paths = str | Path | Sequence[str | Path]
Names = str | Sequence[str]


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    observation_columns: tuple[str, ...] = ()
    """The data's observation, in order, if it has no usual name. Each is a name, a pattern such
    as 'joint_*', or a part such as 'state[:2]'."""
    action_columns: tuple[str, ...] = ()
    """The same for the action."""
    episode_column: str | None = None
    """The column of a table that says which episode a row is in."""
    intervention_column: str | None = None
    """The column that is true where a person acted, or `none` to learn from every frame."""
    split: str | None = None
    """Read only the episodes in this mask of a robomimic file."""
    data_hz: float | None = None
    """The data's control rate, if it states none or a wrong one."""
    picture_height: int | None = None
    """Shrink the data's pictures to this many rows. With a task, they take its size."""

    def __post_init__(self) -> None:
        for name, kind, least in (("data_hz", Real, 0.01), ("picture_height", Integral, 16)):
            value = getattr(self, name)
            if value is not None and not (isinstance(getattr(self, name), kind) and value >= least):
                flag = "--" + name.replace("_", "-")
                raise FleetlearnError(f"{flag} must be a number from {least} up, not {value!r}.")

    @property
    def ignores_flags(self) -> bool:
        return (self.intervention_column or "").lower() == "none"

    def require_data(self, paths: Sequence[Path]) -> None:
        given = [f.name for f in fields(DataOptions) if getattr(self, f.name) != f.default]
        if given and not paths:
            flag = "--" + given[0].replace("_", "-")
            raise FleetlearnError(f"{flag} says how to read data. Name some with --data.")


def data_options(arguments: Mapping[str, Any]) -> DataOptions:
    """Pick the options from among a function's arguments. One name may stand for a list of one."""
    given = {field.name: arguments[field.name] for field in fields(DataOptions)}
    for name in ("observation_columns", "action_columns"):
        given[name] = (given[name],) if isinstance(given[name], str) else tuple(given[name] or ())
    return DataOptions(**given)


def as_paths(given: Paths | None) -> list[Path]:
    """Return each place once, however it was spelled."""
    paths = [given] if isinstance(given, str | Path) else given or ()
    return list({(path := Path(one).expanduser()).resolve(): path for one in paths}.values())


USUAL = DataOptions()

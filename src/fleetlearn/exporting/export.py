"""Taking a run elsewhere: its steps to LeRobot, or its policy to any ONNX runtime."""

from pathlib import Path
from typing import Literal

from fleetlearn.data.files import write_atomically
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.datasets.options import DataOptions
from fleetlearn.datasets.runs import OwnRun
from fleetlearn.errors import FleetlearnError, unknown_name
from fleetlearn.experiment.loading import load_version, recorded_spaces
from fleetlearn.experiment.settings import checked_numbers, flag
from fleetlearn.exporting.lerobot.data_set import write_data_set
from fleetlearn.methods import Method
from fleetlearn.progress import Progress

_OPTIONS = {"lerobot": ("fps", "instruction", "human_only"), "onnx": ("version", "method")}


def export(
    run: str | Path,
    *,
    format: Literal["lerobot", "onnx"],
    out: str | Path,
    fps: int | None = None,
    instruction: str | None = None,
    human_only: bool = False,
    version: int | None = None,
    method: str | Method | None = None,
    quiet: bool = False,
) -> Path:
    """Write a run's steps as a LeRobot v3 data set, or its policy as one ONNX file.

    The options are those of `fleetlearn export --help`. Returns `out`.
    """
    given = {name for name, value in locals().items() if value is not None and value is not False}
    _check_options(format, given)
    folder, out = RunFolder(run), Path(out).expanduser()
    if format == "onnx":
        _write_policy(folder, out, version, method)
    else:
        fps = checked_numbers({"fps": fps}).get("fps")
        write_data_set(folder, out, fps, instruction, human_only, Progress(quiet=quiet))
    return out


def _check_options(format: str, given: set[str]) -> None:
    if format not in _OPTIONS:
        raise unknown_name("format", str(format), _OPTIONS, f"Choose {' or '.join(_OPTIONS)}.")
    for other, names in _OPTIONS.items():
        if other != format and (stray := given.intersection(names)):
            raise FleetlearnError(f"{flag(min(stray))} is only for --format {other}. Leave it out.")


def _write_policy(
    folder: RunFolder, out: Path, version: int | None, method: str | Method | None
) -> None:
    if out.exists():
        raise FleetlearnError(
            f"{out} exists, and is never overwritten. Name a new file with --out, such as "
            "policy.onnx."
        )
    try:
        from fleetlearn.exporting.onnx.model import policy_as_onnx
    except ModuleNotFoundError as error:
        raise FleetlearnError(
            f"Exporting to ONNX needs {error.name}. Run: pip install 'fleetlearn[onnx]'"
        ) from None
    policy, meaning = load_version(folder, version, method), OwnRun(folder, DataOptions()).meaning
    write_atomically(out, policy_as_onnx(policy, recorded_spaces(folder), **vars(meaning)))

"""Measuring a suite's runs on a Ray cluster, whose nodes need share no files with this machine."""

import io
import pickle
import shutil
import tarfile
from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import cloudpickle
import ray
from ray.exceptions import RayError

from fleetlearn.bench.cases import Training
from fleetlearn.bench.jobs import Job
from fleetlearn.bench.results import Record
from fleetlearn.data.installation import installation, require_installation
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.cluster import cores, last_words

_RETRIES = 3


def measure_all(jobs: Sequence[Job]) -> Generator[tuple[Job, Record]]:
    """Yield each job with its figures as it finishes, once its folder is in its place here."""
    cores()  # With none, the jobs would wait for ever.
    upload = cache(_upload)
    pending, losses = {}, []
    try:
        for job in jobs:
            data = upload(job.case.data if isinstance(job.case, Training) else None)
            pending[_measure.remote(installation(), cloudpickle.dumps(job), data)] = job
        while pending:
            (finished,), _ = ray.wait(list(pending), fetch_local=False)
            job = pending.pop(finished)
            try:
                figures, packed = ray.get(finished)
            except FleetlearnError as error:
                raise error.cause from None  # type: ignore[attr-defined]
            except RayError as error:
                losses.append(f"{job} ({last_words(error)})")
                continue
            shutil.rmtree(job.place, ignore_errors=True)
            _unpack(packed, job.place.parent)
            yield job, figures
    finally:
        for unfinished in pending:
            ray.cancel(unfinished, force=True)
    if losses:
        raise FleetlearnError(
            f"The cluster could not finish {'; '.join(losses)}. What it did finish is kept. Check "
            "that its nodes have fleetlearn and enough memory, and give the same command again."
        )


def _upload(data: str | None) -> ray.ObjectRef[bytes | None] | None:
    return ray.put(_pack(Path(data))) if data else None


@ray.remote(num_cpus=1, max_retries=_RETRIES)
def _measure(wanted: Mapping[str, str], pickled: bytes, data: bytes | None) -> tuple[Record, bytes]:
    require_installation(wanted)  # First, as other code may not even unpickle the job.
    job: Job = pickle.loads(pickled)
    with TemporaryDirectory(prefix="fleetlearn-") as scratch:
        folder = Path(scratch, job.place.name)
        if isinstance(job.case, Training) and data:
            figures = _train(job.case, job.seed, data, folder)
        else:
            figures = job.case.measure(job.seed, folder, quiet=True)
        return figures, _pack(folder)


def _train(case: Training, seed: int, data: bytes, folder: Path) -> Record:
    assert case.data
    _unpack(data, folder.parent)
    copy = replace(case, data=str(folder.with_name(Path(case.data).name)))
    figures = copy.measure(seed, folder, quiet=True)
    # Reports pool the runs that name the same data.
    run = RunFolder(folder)
    run.write_config(run.read_config() | {"data": [case.data]})
    return figures


def _pack(path: Path) -> bytes:
    """Archive a file or a folder under its own name. A yardstick has none."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", dereference=True) as archive:
        if path.exists():
            archive.add(path, path.name)
    return packed.getvalue()


def _unpack(packed: bytes, folder: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        archive.extractall(folder, filter="data")

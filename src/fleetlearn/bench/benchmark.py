"""Running a suite, resumably."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fleetlearn.bench import live, speed
from fleetlearn.bench.cases import Case, Learning, Training
from fleetlearn.bench.results import Record, Results, stamp_of
from fleetlearn.bench.suites import SUITES
from fleetlearn.bench.tables import tabulate
from fleetlearn.data.files import write_atomically
from fleetlearn.data.run_folder import claim, require_empty
from fleetlearn.errors import FleetlearnError, unknown_name
from fleetlearn.experiment.settings import checked_numbers
from fleetlearn.naming import describe
from fleetlearn.progress import Progress
from fleetlearn.report.page import write_report


def benchmark(
    suite: str,
    *,
    out: str | Path,
    seeds: int = 3,
    methods: Sequence[str] | None = None,
    tasks: Sequence[str] | None = None,
    data: str | Path | None = None,
    baseline: str | Path | None = None,
    baseline_python: str | Path | None = None,
    quiet: bool = False,
) -> list[Record]:
    """Run a suite in the folder `out`, write its results there, and return the records.

    The options are those of `fleetlearn bench --help`.
    """
    checked_numbers({"seeds": seeds})
    known: dict[str, Sequence[Any]] = {name: one.cases for name, one in SUITES.items()}
    known |= {"speed": speed.WORKLOADS, "live": live.LOADS}
    if suite not in known:
        raise unknown_name("suite", suite, known, f"Choose from {', '.join(known)}.")
    chosen = [_supply(row, data) for row in _choose(suite, known[suite], methods, tasks)]
    folder = Path(out).expanduser()
    marker = folder / f".{suite}"
    if not marker.exists():
        require_empty(folder, f"Choose another --out for the suite {suite}.")
    with claim(folder):
        marker.touch()
        results = Results(folder / "results.json")
        if suite == "speed":
            records = speed.measure(chosen, baseline, baseline_python, results, quiet=quiet)
            table = tabulate(records, speed.COLUMNS)
        elif suite == "live":
            records = live.measure(chosen, results, quiet=quiet)
            table = tabulate(records, live.COLUMNS)
        else:
            records = _Bench(folder, results, quiet).measure(chosen, seeds)
            table = tabulate(SUITES[suite].relate(records), SUITES[suite].columns)
        write_atomically(folder / "results.md", table.encode())
    return records


def _choose(
    suite: str, rows: Sequence[Any], methods: Sequence[str] | None, tasks: Sequence[str] | None
) -> list[Any]:
    for kind, wanted, offered in (
        ("method", methods, [row.name for row in rows]),
        ("task", tasks, [row.task for row in rows]),
    ):
        for name in set(wanted or ()).difference(offered):
            choices = f"{suite} has {', '.join(dict.fromkeys(offered))}."
            raise unknown_name(kind, name, offered, choices)
    chosen = [r for r in rows if r.name in (methods or [r.name]) and r.task in (tasks or [r.task])]
    if not chosen:
        raise FleetlearnError(f"{suite} runs none of these --methods on any of these --tasks.")
    return chosen


def _supply(row: Any, data: str | Path | None) -> Any:
    if not isinstance(row, Training):
        return row
    if data is None:
        raise FleetlearnError(
            f"{row.task} trains on recorded demonstrations, which do not come with fleetlearn. "
            "Name them with --data. The benchmarks' page in the docs says where to get them."
        )
    return replace(row, data=str(Path(data).expanduser().resolve()))


@dataclass(frozen=True)
class _Bench:
    folder: Path
    results: Results
    quiet: bool

    def measure(self, cases: Sequence[Case], seeds: int) -> list[Record]:
        # Seed by seed, so that a suite that is cut short has every method once.
        work = [(c, seed) for seed in range(seeds) for c in cases if not (seed and c.one_seed)]
        records = [self._record(*job, f"{i}/{len(work)}") for i, job in enumerate(work, start=1)]
        for task in dict.fromkeys(case.task for case in cases):
            runs = [self._place(case, seed) for case, seed in work if case.task == task]
            if runs := [run for run in runs if run.exists()]:
                write_report(*runs, out=self.folder / f"{task}.html")
        return records

    def _record(self, case: Case, seed: int, label: str) -> Record:
        stamp, place = stamp_of([describe(case), seed]), self._place(case, seed)
        if record := self.results.find(stamp):
            return record
        if isinstance(case, Learning) and (model := case.effort_of):
            # Left to itself, the run would repeat one that the suite has anyway.
            effort = self._record(model, seed, label)["human_steps"]
            case = replace(case, options={**case.options, "human_budget": effort})
        Progress(quiet=self.quiet).say(f"{label}: {case.name}, {case.task}, seed {seed}")
        record = {"task": case.task, "method": case.name, "seed": seed, "stamp": stamp}
        record |= case.measure(seed, place, quiet=self.quiet)
        self.results.add(record)
        return record

    def _place(self, case: Case, seed: int) -> Path:
        name = f"seed-{seed}-{stamp_of([describe(case), seed])}"
        return self.folder / "runs" / case.task / case.name / name

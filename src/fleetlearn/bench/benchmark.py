"""Running a suite, resumably."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fleetlearn.bench import speed
from fleetlearn.bench.cases import Case, Suite
from fleetlearn.bench.results import Record, Results, stamp_of
from fleetlearn.bench.suites import SUITES
from fleetlearn.bench.tables import tabulate
from fleetlearn.data.files import write_atomically
from fleetlearn.data.run_folder import claim, require_empty
from fleetlearn.errors import unknown_name
from fleetlearn.experiment.settings import checked_numbers
from fleetlearn.naming import describe
from fleetlearn.progress import Progress


def benchmark(
    suite: str,
    *,
    out: str | Path,
    seeds: int = 3,
    methods: Sequence[str] | None = None,
    baseline: str | Path | None = None,
    baseline_python: str | Path | None = None,
    quiet: bool = False,
) -> list[Record]:
    """Run a suite in the folder `out`, write results.json and results.md, and return the records.

    The options are those of `fleetlearn bench --help`.
    """
    checked_numbers({"seeds": seeds})
    known = [*SUITES, "speed"]
    if suite not in known:
        raise unknown_name("suite", suite, known, f"Choose from {', '.join(known)}.")
    names = speed.METHODS if suite == "speed" else [case.name for case in SUITES[suite].cases]
    for name in set(methods or ()).difference(names):
        raise unknown_name("method", name, names, f"{suite} has {', '.join(dict.fromkeys(names))}.")
    folder, progress = Path(out).expanduser(), Progress(quiet=quiet)
    marker = folder / f".{suite}"
    if not marker.exists():
        require_empty(folder, f"Choose another --out for the suite {suite}.")
    with claim(folder):
        marker.touch()
        results = Results(folder / "results.json")
        if suite == "speed":
            records = speed.measure(methods or names, baseline, baseline_python, results, progress)
            table = tabulate(records, speed.COLUMNS)
        else:
            chosen = SUITES[suite]
            records = list(_measure(chosen, methods or names, seeds, folder, results, quiet=quiet))
            table = tabulate(chosen.relate(records), chosen.columns)
        write_atomically(folder / "results.md", table.encode())
    return records


def _measure(
    suite: Suite, methods: Sequence[str], seeds: int, folder: Path, results: Results, *, quiet: bool
) -> Iterator[Record]:
    cases: list[Case] = [case for case in suite.cases if case.name in methods]
    # Seed by seed, so that a suite that is cut short has every method once.
    work = [(seed, case) for seed in range(seeds) for case in cases if not (seed and case.one_seed)]
    for number, (seed, case) in enumerate(work, start=1):
        stamp = stamp_of([describe(case), seed])
        if (record := results.find(stamp)) is None:
            Progress(quiet=quiet).say(
                f"{number}/{len(work)}: {case.name}, {case.task}, seed {seed}"
            )
            place = Path("runs", case.task, case.name, f"seed-{seed}-{stamp}")
            figures = case.measure(seed, folder / place, quiet=quiet)
            record = {
                "task": case.task,
                "method": case.name,
                "seed": seed,
                "stamp": stamp,
            } | figures
            results.add(record)
        yield record

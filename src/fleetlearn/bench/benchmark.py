"""Running a suite, resumably."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fleetlearn.bench import live, speed
from fleetlearn.bench.cases import Case, Learning, Suite, Training
from fleetlearn.bench.jobs import Job
from fleetlearn.bench.results import Record, Results
from fleetlearn.bench.suites import SUITES
from fleetlearn.bench.tables import tabulate
from fleetlearn.data.files import write_atomically
from fleetlearn.data.run_folder import claim, require_empty
from fleetlearn.errors import FleetlearnError, unknown_name
from fleetlearn.experiment.settings import checked_numbers
from fleetlearn.progress import Progress
from fleetlearn.report.page import write_report
from fleetlearn.robots.cluster import joining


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
    cluster: str | None = None,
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
    if cluster is not None and suite not in SUITES:
        raise FleetlearnError(
            f"{suite} times this machine, so it cannot be spread. Drop --cluster."
        )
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
            records = _Bench(SUITES[suite], folder, results, quiet).measure(chosen, seeds, cluster)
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
    if not (path := Path(data).expanduser().resolve()).exists():
        raise FleetlearnError(f"There is no file or folder at {path}. Check --data.")
    return replace(row, data=str(path))


@dataclass(frozen=True)
class _Bench:
    suite: Suite
    folder: Path
    results: Results
    quiet: bool

    def measure(self, cases: Sequence[Case], seeds: int, cluster: str | None) -> list[Record]:
        # Seed by seed, so that a suite that is cut short has every method once.
        work = [(c, seed) for seed in range(seeds) for c in cases if not (seed and c.one_seed)]
        jobs = [Job.within(self.folder, *pair) for pair in work]
        if cluster is not None:
            with joining(cluster):
                # Those that must know another's result go in a second round.
                self._spread([self._model_of(job) or job for job in jobs])
                self._spread(jobs)
        records = [self._record(job, f"{i}/{len(jobs)}") for i, job in enumerate(jobs, start=1)]
        for task in dict.fromkeys(case.task for case in cases):
            runs = [job.place for job in jobs if job.case.task == task and job.place.exists()]
            if self.suite.draw:
                related = [one for one in self.suite.relate(records) if one["task"] == task]
                self.suite.draw(related).savefig(self.folder / f"{task}.png")
            elif runs:
                write_report(*runs, out=self.folder / f"{task}.html")
        return records

    def _spread(self, jobs: Sequence[Job]) -> None:
        from fleetlearn.bench.cluster import measure_all

        due = {job.stamp: self._budgeted(job) for job in jobs if not self.results.find(job.stamp)}
        with closing(measure_all(list(due.values()))) as finished:
            for number, (job, figures) in enumerate(finished, start=1):
                self._keep(job, figures)
                Progress(quiet=self.quiet).say(f"{number}/{len(due)} done on the cluster: {job}")

    def _record(self, job: Job, label: str) -> Record:
        if record := self.results.find(job.stamp):
            return record
        job = self._budgeted(job, label)
        Progress(quiet=self.quiet).say(f"{label}: {job}")
        return self._keep(job, job.case.measure(job.seed, job.place, quiet=self.quiet))

    def _model_of(self, job: Job) -> Job | None:
        """The job whose human steps are this one's budget."""
        model = job.case.effort_of if isinstance(job.case, Learning) else None
        return Job.within(self.folder, model, job.seed) if model else None

    def _budgeted(self, job: Job, label: str = "") -> Job:
        """Left to itself, a run that matches another's effort would repeat one of the suite's."""
        if not (isinstance(job.case, Learning) and (model := self._model_of(job))):
            return job
        options = {**job.case.options, "human_budget": self._record(model, label)["human_steps"]}
        return replace(job, case=replace(job.case, options=options))

    def _keep(self, job: Job, figures: Record) -> Record:
        case = job.case
        record = {"task": case.task, "method": case.name, "seed": job.seed, "stamp": job.stamp}
        self.results.add(record | figures)
        return record | figures

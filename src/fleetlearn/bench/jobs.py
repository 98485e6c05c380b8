"""One case with one seed, and where its results go."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fleetlearn.bench.cases import Case
from fleetlearn.bench.results import stamp_of
from fleetlearn.naming import describe


@dataclass(frozen=True)
class Job:
    case: Case
    seed: int
    stamp: str
    place: Path
    """Its run folder."""

    @classmethod
    def within(cls, folder: Path, case: Case, seed: int) -> Self:
        stamp = stamp_of([describe(case), seed])
        return cls(
            case, seed, stamp, folder / "runs" / case.task / case.name / f"seed-{seed}-{stamp}"
        )

    def __str__(self) -> str:
        return f"{self.case.name}, {self.case.task}, seed {self.seed}"

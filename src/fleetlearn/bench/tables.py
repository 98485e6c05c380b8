"""Records as a Markdown table, with intervals over seeds."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from fleetlearn.bench.results import Record
from fleetlearn.intervals import estimate_mean, format_estimate, format_number

Column = Callable[[Sequence[Record]], str]
"""Makes one cell from the records of one task and method."""


def mean(path: str) -> Column:
    """The mean over seeds of a figure such as `autonomous.mean_return`, with its 95% interval."""

    def cell(records: Sequence[Record]) -> str:
        values = _values(records, path)
        return format_estimate(*estimate_mean(values)) if values else ""

    return cell


def each(path: str) -> Column:
    """Every seed's figure, for a bar that each seed must clear."""
    return lambda records: ", ".join(map(format_number, _values(records, path)))


def count_seeds(records: Sequence[Record]) -> str:
    return str(len(records))


def tabulate(records: Iterable[Record], columns: Mapping[str, Column]) -> str:
    """One row for each task and method, or for each `variant` of them that the records name."""
    groups = defaultdict(list)
    for record in records:
        groups[record["task"], record["method"], record.get("variant")].append(record)
    rows = [
        [task, f"`{method}`", *(cell(group) for cell in columns.values())]
        for (task, method, _), group in groups.items()
    ]
    lines = [["Task", "Method", *columns], ["---"] * (len(columns) + 2), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _values(records: Sequence[Record], path: str) -> list[float]:
    found: list = list(records)
    for key in path.split("."):
        found = [item[key] for item in found if item.get(key) is not None]
    return found

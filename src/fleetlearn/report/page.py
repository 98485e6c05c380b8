"""The report: one HTML page that needs no other file."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl
from matplotlib.figure import Figure

from fleetlearn.data.files import write_atomically
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.errors import FleetlearnError
from fleetlearn.report.activity import draw_activity
from fleetlearn.report.comparison import COLUMNS, draw_curves, pool_seeds, tabulate
from fleetlearn.report.digest import Digest
from fleetlearn.tasks.registry import BUILT_IN

_STYLE: dict[Any, Any] = {
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "grid.alpha": 0.25,
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,  # A name with dollar signs stays text.
}


def write_report(*runs: str | Path, out: str | Path | None = None) -> Path:
    """Report on one run or compare several, finished or not, and return the page's path.

    By default that is `report.html` in a lone run's folder, or else `comparison.html` here.
    """
    folders = list({(f := RunFolder(run)).path.resolve(): f for run in runs}.values())
    if not folders:
        raise FleetlearnError("Name at least one run folder to report on.")
    path = Path(out or (folders[0].report_file if len(folders) == 1 else "comparison.html"))
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise FleetlearnError(f"--out must name an .html file, and {path} is none.")
    groups = pool_seeds([Digest(folder) for folder in folders])
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    with mpl.rc_context(_STYLE):
        page = templates.get_template("page.html").render(
            tasks=list(dict.fromkeys(group[0].task for group in groups.values())),
            columns=COLUMNS,
            groups=groups,
            cells={name: tabulate(group) for name, group in groups.items()},
            curves=_embed(draw_curves(groups)),
            figures={name: _figures(group[0]) for name, group in groups.items()},
        )
    write_atomically(path, page.encode())
    return path


def _figures(run: Digest) -> dict[str, str]:
    figures = {"Help and uncertainty over the run.": draw_activity(run)}
    task = BUILT_IN.get(run.task)
    if task and task.illustrate and (evidence := run.evidence()):
        figures |= task.illustrate(evidence)
    return {caption: _embed(figure) for caption, figure in figures.items()}


def _embed(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=150, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()

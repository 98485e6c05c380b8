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
from fleetlearn.errors import FleetlearnError, blaming
from fleetlearn.report.activity import draw_activity
from fleetlearn.report.comparison import headline, pool_seeds, tabulate
from fleetlearn.report.curves import colour_of, draw_curves
from fleetlearn.report.digest import Digest
from fleetlearn.report.takeovers import draw_takeovers
from fleetlearn.tasks.registry import BUILT_IN
from fleetlearn.tasks.task import Task

_STYLE: dict[Any, Any] = {
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#adb5bd",
    "xtick.color": "#5c636a",
    "ytick.color": "#5c636a",
    "axes.labelcolor": "#5c636a",
    "axes.grid": True,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "grid.alpha": 0.25,
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,  # A name with dollar signs stays text.
}


def write_report(
    *runs: str | Path, out: str | Path | None = None, task: Task | None = None
) -> Path:
    """Report on one run or compare several, finished or not, and return the page's path.

    By default that is `report.html` in a lone run's folder, or else `comparison.html` here.
    A `task` of your own adds its `illustrate` figures to the runs that used it.
    """
    folders = list({(f := RunFolder(run)).path.resolve(): f for run in runs}.values())
    if not folders:
        raise FleetlearnError("Name at least one run folder to report on.")
    path = Path(out or (folders[0].report_file if len(folders) == 1 else "comparison.html"))
    path = path.expanduser()
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise FleetlearnError(f"--out must name an .html file, and {path} is none.")
    groups = pool_seeds([Digest(folder) for folder in folders])
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    tasks = BUILT_IN | ({task.name: task} if task else {})
    fleet = any(group[0].has_fleet for group in groups.values())
    with mpl.rc_context(_STYLE):
        sections = [
            {
                "name": name,
                "runs": group,
                "colour": colour_of(number),
                "headline": headline(group),
                "cells": tabulate(group, fleet=fleet),
                "figures": _figures(group[0], tasks.get(group[0].task)),
            }
            for number, (name, group) in enumerate(groups.items())
        ]
        page = templates.get_template("page.html").render(
            tasks=list(dict.fromkeys(group[0].task for group in groups.values())),
            groups=sections,
            live=any("live" in group[0].config for group in groups.values()),
            fleet=fleet,
            curves=_embed(draw_curves(groups)) if fleet else None,
        )
    write_atomically(path, page.encode())
    return path


def _figures(run: Digest, task: Task | None) -> dict[str, str]:
    if not run.has_fleet:
        return {}
    figures = {"Help over the run, and the policy's uncertainty if it has any.": draw_activity(run)}
    if run.config["method"].get("watched"):
        figures["How often supervisors took over, and what the learner made of it."] = (
            draw_takeovers(run)
        )
    if task and task.illustrate and (evidence := run.evidence()):
        with blaming(f"Illustrating {task.name}"):
            figures |= task.illustrate(evidence)
    return {caption: _embed(figure) for caption, figure in figures.items()}


def _embed(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=150, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()

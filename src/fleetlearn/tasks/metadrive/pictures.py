"""Episodes from above. The log holds no positions, so they are driven again from their seeds."""

from contextlib import closing

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from fleetlearn.data.steps import UNREPORTED, Mode, Steps
from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.batch import Robots
from fleetlearn.robots.workers import WorkerRobots
from fleetlearn.tasks.metadrive.loading import require_metadrive
from fleetlearn.tasks.metadrive.world import MAPS, TRAINING_MAPS, lane_outlines, make_training_road
from fleetlearn.tasks.task import Evidence

_EPISODES = 3
_MARGIN_METRES = 20
_OUTCOMES = {1: "arrived", 0: "did not arrive", UNREPORTED: "unfinished"}


def illustrate(evidence: Evidence) -> dict[str, Figure]:
    try:
        require_metadrive()
    except FleetlearnError:
        return {}  # The rest of the report needs no simulator.
    stages = {
        "Early": _episodes(evidence.early)[:_EPISODES],
        "Late": _episodes(evidence.late)[-_EPISODES:],
    }
    if not any(stages.values()):
        return {}
    figure = Figure(figsize=(11, 6))
    grid = figure.subplots(len(stages), _EPISODES)
    for axes in grid.flat:
        axes.set_axis_off()
    with closing(WorkerRobots(make_training_road, 1)) as car:
        for row, (stage, episodes) in zip(grid, stages.items(), strict=True):
            for axes, episode in zip(row, episodes, strict=False):
                seed = evidence.episode_seed(int(episode.robot[0]), int(episode.episode[0]))
                _draw(axes, episode, _positions(car, seed, episode), TRAINING_MAPS + seed % MAPS)
                outcome = _OUTCOMES[episode.success[-1]]
                axes.set_title(f"{stage}: from fleet step {episode.tick[0]:,}, {outcome}")
    drawn = next(axes for axes in grid.flat if axes.lines)
    figure.legend(*drawn.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return {
        "Training episodes from above, with the takeovers marked. Traffic is not drawn.": figure
    }


def _episodes(steps: Steps) -> list[Steps]:
    """Return those that begin in these rows: the finished ones, if there are any."""
    begun = [
        steps[
            (steps.robot == steps.robot[row]) & (steps.episode == steps.episode[row]) & steps.moved
        ]
        for row in np.flatnonzero((steps.step == 0) & steps.moved)
    ]
    return [episode for episode in begun if episode.ends_episode[-1]] or begun


def _positions(car: Robots, seed: int, episode: Steps) -> np.ndarray:
    car.reset([0], [seed])
    positions = []
    for action in episode.action:
        state = car.show(0)[1]
        positions.append((state.x, state.y))
        car.step([0], action[None])
    return np.array(positions)


def _draw(axes: Axes, episode: Steps, path: np.ndarray, map_number: int) -> None:
    axes.add_collection(PolyCollection(lane_outlines(map_number), color="#dee2e6", lw=0.3))
    human = episode.mode == Mode.HUMAN
    axes.plot(*path.T, color="#0072b2", lw=1.2, label="Policy")
    axes.plot(*np.where(human, path.T, np.nan), color="#f08c00", lw=3, label="Takeover")
    axes.plot(*path[episode.cost > 0].T, "x", color="#c92a2a", label="Safety cost")
    axes.plot(*path[0], "o", color="#212529", ms=4, label="Start")
    centre, reach = (path.min(0) + path.max(0)) / 2, np.ptp(path, axis=0) / 2 + _MARGIN_METRES
    half = max(reach[0] / 1.4, reach[1]) * np.array([1.4, 1.0])
    (left, bottom), (right, top) = centre - half, centre + half
    axes.set(aspect="equal", xlim=(left, right), ylim=(bottom, top))

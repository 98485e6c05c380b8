"""The maze in the report: where robots went, and what the policy prefers at three places."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fleetlearn.data.steps import Mode, Steps
from fleetlearn.policies.version import PolicyVersion
from fleetlearn.tasks.maze.world import EDGE, FORK, FREE, GOAL, START, WINDY
from fleetlearn.tasks.task import Evidence

_PLACES = {"At the fork": FORK, "In the hallway": (12, 0), "In the wind": (19, 1)}
_DRIVERS = {"Policy": "#0072b2", "Supervisor": "#f08c00"}
_EPISODES = 20
_GRID = 41
_ENERGY_RANGE = 30.0


def illustrate(evidence: Evidence, *, windy: bool) -> dict[str, Figure]:
    figures = {
        "Trajectories to the star, a little jittered. Dots mark where episodes ended."
        + " Blue cells have wind that blows upwards." * windy: _draw_trajectories(evidence, windy)
    }
    if landscapes := _draw_landscapes(evidence.policies):
        caption = (
            "Energy over actions (dx, dy), as the mean of both models. The policy prefers bright "
            "actions, and a cross marks the lowest energy."
        )
        figures[caption] = landscapes
    return figures


def _draw_trajectories(evidence: Evidence, windy: bool) -> Figure:
    figure = Figure(figsize=(11, 1.9))
    shown, first, last = figure.subplots(1, 3)
    _draw_episodes(shown, "Demonstrations", evidence.demonstrations, slice(_EPISODES), False)
    _draw_episodes(first, "First episodes", evidence.early, slice(_EPISODES), windy)
    _draw_episodes(last, "Last episodes", evidence.late, slice(-_EPISODES, None), windy)
    handles = [Line2D([], [], color=colour) for colour in _DRIVERS.values()]
    figure.legend(handles, list(_DRIVERS), loc="outside lower center", ncols=2)
    return figure


def _draw_episodes(axes: Axes, title: str, steps: Steps | None, which: slice, windy: bool) -> None:
    cells = [[(x, y) for x in range(-1, GOAL[0] + 2)] for y in range(-EDGE - 1, EDGE + 2)]
    kinds = np.array([[(c in FREE) + (windy and c in WINDY) for c in row] for row in cells])
    extent = (-1.5, GOAL[0] + 1.5, -EDGE - 1.5, EDGE + 1.5)
    floor = to_rgba_array(["#ced4da", "white", "#d0ebff"])[kinds]
    axes.imshow(floor, origin="lower", extent=extent, interpolation="nearest")
    axes.plot(*START, "s", color="#495057", ms=5)
    axes.plot(*GOAL, "*", color="#2f9e44", ms=13, zorder=3)
    axes.set_title(title)
    axes.set_axis_off()
    if steps is None:
        return
    rng = np.random.default_rng(0)
    for end in np.flatnonzero(steps.ends_episode)[which]:
        episode = steps[(steps.robot == steps.robot[end]) & (steps.episode == steps.episode[end])]
        path = np.vstack([episode.observation, steps.final_observation[end]])
        path += rng.uniform(-0.25, 0.25, 2)
        colours = to_rgba_array(list(_DRIVERS.values()), 0.6)[(episode.mode == Mode.HUMAN) * 1]
        segments = list(np.stack([path[:-1], path[1:]], axis=1))
        axes.add_collection(LineCollection(segments, colors=colours, linewidths=0.9))
        axes.plot(*path[-1], "o", color="#212529", ms=2)


def _draw_landscapes(policies: Sequence[PolicyVersion]) -> Figure | None:
    axis = np.linspace(-1, 1, _GRID, dtype=np.float32)
    actions = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    cells = np.array(list(_PLACES.values()), np.float32)
    by_member = [policy.energies(cell, actions) for policy in policies for cell in cells]
    energies = [energy.mean(axis=0) for energy in by_member if energy is not None]
    if not energies:
        return None
    figure = Figure(figsize=(11, 2.35))
    # Room is kept for two policies, so that the panels of different runs line up.
    row = figure.subplots(1, 2 * len(_PLACES), sharey=True)
    ceiling = min(max(np.ptp(energy) for energy in energies), _ENERGY_RANGE)
    ages = ["First policy", "Last policy"] if len(policies) > 1 else ["The policy"]
    titles = [f"{age}\n{place.lower()}" for age in ages for place in _PLACES]
    for axes, title, energy in zip(row, titles, energies, strict=False):
        heights = (energy - energy.min()).reshape(_GRID, _GRID)
        mesh = axes.pcolormesh(
            axis, axis, heights, cmap="magma_r", vmin=0, vmax=ceiling, shading="gouraud"
        )
        axes.plot(*actions[energy.argmin()], "x", color="#0072b2", mew=2, clip_on=False)
        axes.set_title(title, fontsize=9)
        axes.set(aspect="equal", xlabel="dx", xticks=[-1, 0, 1], yticks=[-1, 0, 1])
        axes.grid(False)
    for axes in row[len(energies) :]:
        axes.set_axis_off()
    row[0].set_ylabel("dy")
    beside_last = row[len(energies) - 1].inset_axes((1.12, 0, 0.07, 1))
    figure.colorbar(mesh, cax=beside_last, label="Energy above the lowest")
    return figure

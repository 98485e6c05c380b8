"""Turning what the user asked for into one checked plan, and recording it as `config.json`."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from fleetlearn.data.files import damaged, reading
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.datasets.options import USUAL, DataOptions, as_paths, data_options
from fleetlearn.errors import FleetlearnError
from fleetlearn.experiment.settings import Settings, checked_numbers, flag
from fleetlearn.methods import METHODS, Method, resolve_method
from fleetlearn.naming import describe
from fleetlearn.policies.span import Span
from fleetlearn.robots.spaces import Spaces
from fleetlearn.supervisors.supervisor import NamedSupervisor, SupervisorLike, resolve_supervisor
from fleetlearn.tasks.registry import TaskLike, recorded_task, resolve_task
from fleetlearn.tasks.task import Task

_LIBRARIES = ("fleetlearn", "jax", "equinox", "optax", "numpy", "gymnasium", "pyarrow")

Supervisors = Sequence[SupervisorLike] | SupervisorLike


@dataclass(frozen=True, kw_only=True)
class Plan:
    task: Task
    method: Method
    supervisors: Sequence[NamedSupervisor]
    settings: Settings
    data: Sequence[Path] = ()
    """Recorded demonstrations."""
    data_options: DataOptions = USUAL

    def __post_init__(self) -> None:
        settings, name = self.settings, self.method.name
        demonstrated = settings.demonstrations or settings.demonstration_steps
        untaught = self.method.needs_supervisors and not self.data
        if not self.supervisors and (untaught or demonstrated or settings.humans):
            raise FleetlearnError(
                f"The task {self.task.name} has no supervisors of its own. Name yours with "
                "--supervisors MODULE:CALLABLE, each a function from an observation to an action."
            )
        if self.data and not self.method.needs_supervisors:
            raise FleetlearnError(
                f"{name} learns from reward, and not from --data. Choose another --method."
            )
        least = settings.takeover_steps + max(settings.reset_steps - 1, 0)
        affordable = settings.human_budget is None or settings.human_budget >= least
        helped = settings.steps and settings.humans and affordable
        taught = demonstrated or (self.method.schedule.online and helped)
        if untaught and not taught:
            raise FleetlearnError(
                f"{name} would have nothing to learn from: there are no demonstrations and no "
                "takeovers. Set --demonstrations to 1 or more"
                + ("." if affordable else f", or --human-budget to at least {least}.")
            )

    @classmethod
    def make(
        cls,
        task: TaskLike | None,
        method: str | Method | None,
        supervisors: Supervisors | None,
        numbers: Mapping[str, Any],
        data: Sequence[Path] = (),
        options: DataOptions = USUAL,
    ) -> Self:
        options.require_data(data)
        if task is None:
            raise FleetlearnError("There is no task. Name one with --task, such as CartPole-v1.")
        found = resolve_task(task)
        if isinstance(supervisors, str) or not isinstance(supervisors, Sequence | None):
            supervisors = [supervisors]
        people = [resolve_supervisor(one) for one in supervisors or found.supervisors]
        preset = resolve_method("iifl" if method is None else method)
        chosen = checked_numbers(found.protocol) | preset.defaults
        if data:
            chosen |= {"demonstrations": 0, "demonstration_steps": None}
        chosen |= checked_numbers(numbers)
        chosen.setdefault("humans", min(len(people), chosen.get("robots", Settings.robots)))
        return cls(
            task=found,
            method=preset,
            supervisors=people,
            settings=Settings(**chosen),
            data=data,
            data_options=options,
        )

    @classmethod
    def resume(
        cls,
        folder: RunFolder,
        task: TaskLike | None,
        method: str | Method | None,
        supervisors: Supervisors | None,
        numbers: Mapping[str, Any],
        data: Sequence[Path] = (),
        options: DataOptions = USUAL,
    ) -> Self:
        """Take from the folder whatever is not given, but never import code that it names."""
        config, recorded = folder.read_config(), asdict(recorded_settings(folder))
        if "live" in config:
            raise FleetlearnError(f"{folder.path} is a live run. Go on with `serve --resume`.")
        method = method or recorded_method(folder)
        task = recorded_task(str(config["task"])) if task is None else task
        given = checked_numbers(numbers)
        if supervisors is None and config["supervisors"] and not resolve_task(task).supervisors:
            raise FleetlearnError(
                "Opening a run never imports code by itself. Name the supervisors of "
                f"{folder.path} again with --supervisors {_brief(config['supervisors'])}."
            )
        was: dict[str, Any] = {"data": []} | recorded | config | describe_options(USUAL)
        with reading(folder.config_file):
            was |= config.get("data_options", {})
            data = data or as_paths(was["data"])
            options = data_options(was) if options == USUAL else options
        plan = cls.make(task, method, supervisors, recorded | given, data, options)
        now = given | plan._identity() | describe_options(options)
        for name in now:
            if was[name] != now[name]:
                shown = [_brief(side[name]) for side in (was, now)]
                other = "as it then was" if shown[0] == shown[1] else f"and not {shown[1]}"
                raise FleetlearnError(
                    f"{folder.path} was started with {flag(name)} {shown[0]}, {other}. Resume "
                    "it with the same options, or choose another --out."
                )
        return plan

    @property
    def people(self) -> list[NamedSupervisor]:
        """The supervisor whom each human plays, taken in turn."""
        return [self.supervisors[i % len(self.supervisors)] for i in range(self.settings.humans)]

    @property
    def is_training_only(self) -> bool:
        """Whether no robot takes a step, so that recorded data is all there is."""
        settings = self.settings
        return not (settings.steps or settings.demonstrations or settings.demonstration_steps)

    @property
    def span(self) -> Span:
        return Span(self.settings.history, self.settings.chunk)

    def to_config(self, spaces: Spaces) -> dict[str, Any]:
        return {
            **self._identity(),
            "data_options": describe_options(self.data_options),
            "settings": asdict(self.settings),
            "spaces": spaces.to_json(),
            "versions": library_versions(),
        }

    def _identity(self) -> dict[str, Any]:
        return {
            "task": self.task.name,
            "method": describe(self.method),
            "supervisors": [supervisor.name for supervisor in self.supervisors],
            "data": [str(path.resolve()) for path in self.data],
        }


def describe_options(options: DataOptions) -> dict[str, Any]:
    return {n: list(v) if isinstance(v, tuple) else v for n, v in asdict(options).items()}


def library_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {n: metadata.version(n) for n in _LIBRARIES}


def recorded_method(folder: RunFolder) -> Method:
    with reading(folder.config_file):
        recorded = folder.read_config()["method"]
        name = str(recorded["name"])
    if describe(METHODS.get(name)) != recorded:
        raise FleetlearnError(
            f"{folder.path} used a method of your own, {name}. Name it again with --method."
        )
    return METHODS[name]


def recorded_settings(folder: RunFolder) -> Settings:
    recorded = folder.read_config()["settings"]
    with reading(folder.config_file):
        # A default must not stand in for a setting that was lost.
        numbers = {field.name: recorded[field.name] for field in fields(Settings)}
        try:
            return Settings(**checked_numbers(numbers))
        except FleetlearnError as error:
            raise damaged(folder.config_file, str(error).rstrip(".")) from None


def _brief(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(str, value)) or "none"
    return str(value["name"] if isinstance(value, dict) else value)

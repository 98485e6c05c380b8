"""What a live run is: its method, task and spaces, as `config.json` records them."""

import math
from contextlib import closing
from dataclasses import asdict, replace

from fleetlearn.client.simulated import pace_of
from fleetlearn.client.wire import Hello
from fleetlearn.data.files import reading
from fleetlearn.data.run_folder import RESUME_ADVICE, RunFolder, require_empty
from fleetlearn.datasets.demonstrations import Demonstrations
from fleetlearn.datasets.meaning import Meaning
from fleetlearn.datasets.options import as_paths, data_options
from fleetlearn.errors import FleetlearnError
from fleetlearn.experiment.loading import load_version, recorded_spaces
from fleetlearn.experiment.plan import library_versions, recorded_method, recorded_settings
from fleetlearn.experiment.settings import Settings, flag
from fleetlearn.live.inheritance import inherit
from fleetlearn.live.learning import Job
from fleetlearn.live.options import Options
from fleetlearn.live.outbox import Message
from fleetlearn.live.recorder import MAX_NAMES
from fleetlearn.live.reports import Build, read_spaces
from fleetlearn.methods import Method, resolve_method
from fleetlearn.naming import describe
from fleetlearn.policies.span import Span
from fleetlearn.robots.controls import Controls
from fleetlearn.robots.spaces import Spaces
from fleetlearn.tasks.registry import recorded_task, resolve_task
from fleetlearn.tasks.task import Task

_REMOTE = "remote"
"""The task of a run that hosts no robots."""
_USUAL_HORIZON = 30_000
_RECALLED = (
    *("port", "robots", "hz", "steps", "frozen", "controls"),
    *("stall_seconds", "train_seconds", "disk_budget", "memory_budget"),
)
"""The options that a resumed run takes from its folder, unless they are given."""


class Charter:
    """Making one checks the options, and writes nothing."""

    def __init__(self, options: Options) -> None:
        self.folder = RunFolder(options.out)
        self.resuming = options.resume and self.folder.config_file.exists()
        self.spaces: Spaces | None = None
        self._inferred: Spaces | None = None
        """What data shows of the spaces. The fleet waits for a robot to tell the true bounds."""
        self._build: Build | None = None
        self._meaning = Meaning()
        """What the data that the fleet starts from says of its numbers."""
        self._data: Demonstrations | None = None
        self._step_seconds = math.nan
        if self.resuming:
            options = self._recall(options)
        else:
            require_empty(self.folder.path, RESUME_ADVICE)
        self.options = options
        self.task: Task | None = None if options.task is None else resolve_task(options.task)
        self.method = _choose_method(options, self.folder if self.resuming else None)
        usual = self.task.controls if self.task else None
        self._controls = Controls.load(options.controls) if options.controls else usual
        self.span = self._choose_span()
        self.settings = self._choose_settings()
        self.hz = 0.0
        """The pace of hosted robots."""
        if self.task:
            with closing(self.task.open_robots(1)) as simulator:
                self._adopt(simulator.spaces, f"The task {self.task.name}")
                self.hz = pace_of(simulator, options.hz, self._controls)
                self._step_seconds = simulator.step_seconds
        if self.resuming:
            self._adopt_run(self.folder)
        else:
            self._open_inheritance()

    def establish(self, port: int) -> None:
        """Write the start of the run, in a folder that this process has claimed."""
        self.options = replace(self.options, port=port)
        if not self.resuming:
            require_empty(self.folder.path, RESUME_ADVICE)  # Another process may have been quicker.
            if spaces := self.spaces or self._inferred:
                inherit(self.folder, self.options, self.method, spaces, self._data)
        self.folder.summary_file.unlink(missing_ok=True)
        self._write()

    def admit(self, hello: Hello, *, simulated: bool) -> bool:
        """Refuse a robot that does not match. Return whether it has settled anything."""
        spaces, known = read_spaces(hello), (self.spaces, self._build)
        if self._build and not simulated:
            self._build.require_same(Build.of(hello))
        if not simulated:
            stated = replace(Meaning.of(spaces), hz=hello.hz, action_names=hello.action_names)
            stated.require_same(self._meaning, "This robot", "the fleet's data")
        self._adopt(spaces, "This robot")
        if not simulated:
            self._build = self._build or Build.of(hello)
        if news := known != (self.spaces, self._build):
            self._write()
        return news

    def welcome(self, name: str) -> Message:
        spaces, build = self.spaces, self._build
        low, high = (bound.tolist() for bound in spaces.action_bounds) if spaces else (None, None)
        return {
            "type": "welcome",
            "name": name,
            "task": self.task.name if self.task else _REMOTE,
            "method": self.method.name,
            "watched": self.method.watched,
            "spaces": spaces and spaces.to_json(),
            "action_low": low,
            "action_high": high,
            "action_names": build and build.action_names,
            "positional": bool(build and build.positional),
            "controls": spaces and (self._controls or Controls.usual(spaces)).to_json(),
        }

    def job(self) -> Job:
        assert self.spaces
        return Job(
            run=self.folder.path.resolve(),
            method=self.method,
            spaces=self.spaces,
            span=self.span,
            seed=self.options.seed,
            horizon=self.settings.robots * self.settings.steps or _USUAL_HORIZON,
            next_version=0,
            to_beat=None,
            eager=self.options.eager,
            interval=self.options.train_seconds,
            memory=int(1e9 * self.options.memory_budget),
        )

    def _recall(self, options: Options) -> Options:
        folder, config = self.folder, self.folder.read_config()
        if "live" not in config:
            raise FleetlearnError(
                f"{folder.path} is no live run. Start from it with --policy and a new --out."
            )
        with reading(folder.config_file):
            recorded, task = config["live"]["options"], str(config["task"])
        lacking = {
            n: v
            for n, v in recorded.items()
            if n in _RECALLED and getattr(options, n) == getattr(Options, n)
        }
        if options.task is None and task != _REMOTE:
            lacking["task"] = recorded_task(task)
        return replace(options, **lacking)

    def _choose_span(self) -> Span:
        options = self.options
        run = options.out if self.resuming else options.policy
        protocol = self.task.protocol if self.task else {}
        usual = asdict(recorded_settings(RunFolder(run))) if run else protocol
        sizes = {name: getattr(options, name) or int(usual.get(name, 1)) for name in vars(Span())}
        for name, size in sizes.items():
            if run and size != usual[name]:
                raise FleetlearnError(f"{run} has {flag(name)} {usual[name]}, and not {size}.")
        return Span(**sizes)

    def _choose_settings(self) -> Settings:
        options, protocol = self.options, self.task.protocol if self.task else {}
        if not self.task and (options.robots or options.steps or options.demonstrations):
            raise FleetlearnError("--robots, --steps and --demonstrations need a --task to host.")
        robots = options.robots or int(protocol.get("robots", Settings.robots))
        if robots > MAX_NAMES:
            raise FleetlearnError(f"A server takes at most {MAX_NAMES:,} --robots.")
        return Settings(
            robots=robots,
            humans=0,
            steps=options.steps or 0,
            demonstrations=options.demonstrations,
            eval_episodes=options.eval_episodes,
            seed=options.seed,
            **vars(self.span),
            **{
                name: int(protocol[name])
                for name in ("takeover_steps", "reset_steps")
                if name in protocol
            },
        )

    def _open_inheritance(self) -> None:
        options, paths = self.options, as_paths(self.options.data)
        if options.policy:
            self._adopt_run(run := RunFolder(options.policy))
            load_version(run, None, self.method)
            paths = [path for path in paths if path.resolve() != run.path.resolve()]
        if paths:
            self._data = data = Demonstrations(
                paths, data_options(vars(options)), self.spaces, self._step_seconds
            )
            self._adopt(data.spaces, data.title)
            self._adopt_meaning(data.meaning, data.title)
        for run in map(RunFolder, paths):
            if run.config_file.is_file():
                self._adopt_run(run)

    def _adopt_meaning(self, meaning: Meaning, whose: str) -> None:
        meaning.require_same(self._meaning, whose, "the fleet's data")
        if self.spaces:
            meaning.require_same(Meaning.of(self.spaces, self._step_seconds), whose, "the fleet")
        self._meaning = self._meaning.completed_by(meaning)

    def _adopt_run(self, run: RunFolder) -> None:
        if run.read_config()["spaces"]:
            self._adopt(recorded_spaces(run), f"The run in {run.path}")
        with reading(run.config_file):
            meaning = Meaning.recorded(run.read_config())
        self._adopt_meaning(meaning, f"The data of {run.path}")
        if build := run.read_config().get("live", {}).get("build"):
            self._build = self._build or Build(**build)
            self._build.require_same(Build(**build))

    def _adopt(self, spaces: Spaces, whose: str) -> None:
        if self.spaces:
            spaces.require_same(self.spaces, whose, "the fleet")
            return
        if self._inferred:
            spaces.require_same(self._inferred, whose, "the fleet's data")
        self.method.check(spaces, self.span)
        if spaces.inferred:
            self._inferred = spaces
            return
        if self._controls:
            self._controls.check(spaces)
        self.spaces = spaces

    def _write(self) -> None:
        spaces = self.spaces or self._inferred
        options = {name: describe(getattr(self.options, name)) for name in _RECALLED}
        self.folder.write_config(
            {
                "task": self.task.name if self.task else _REMOTE,
                "method": describe(self.method),
                "supervisors": [],
                "settings": asdict(self.settings),
                "spaces": spaces and spaces.to_json(),
                "meaning": asdict(self._meaning),
                "live": {"options": options, "build": self._build and asdict(self._build)},
                "versions": library_versions(),
            }
        )


def _choose_method(options: Options, resumed: RunFolder | None) -> Method:
    source = resumed or (options.policy and RunFolder(options.policy))
    given = options.method
    method = (
        recorded_method(source) if source and given is None else resolve_method(given or "iifl")
    )
    if resumed and describe(method) != (recorded := resumed.read_config()["method"]):
        raise FleetlearnError(
            f"{resumed.path} was started with --method {recorded['name']} as it then was. Resume "
            "it with the same, or choose another --out."
        )
    if method.effort_of or not (method.needs_supervisors or options.frozen):
        raise FleetlearnError(
            f"{method.name} cannot learn live, as it explores or needs a budget. Choose another "
            "--method, such as iifl or hg-dagger."
        )
    return method

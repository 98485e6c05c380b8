"""Interactive fleet learning: many robots share one policy, and learn from every takeover."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fleetlearn.bench.benchmark import benchmark as benchmark
    from fleetlearn.bench.supervisors import measure_supervisors as measure_supervisors
    from fleetlearn.client.operator import Operator as Operator
    from fleetlearn.client.robot import Robot as Robot
    from fleetlearn.errors import FleetlearnError as FleetlearnError
    from fleetlearn.experiment.demo import demo as demo
    from fleetlearn.experiment.inspect_data import inspect_data as inspect_data
    from fleetlearn.experiment.loading import evaluate as evaluate
    from fleetlearn.experiment.loading import load_policy as load_policy
    from fleetlearn.experiment.run import run as run
    from fleetlearn.experiment.train import train as train
    from fleetlearn.exporting.export import export as export
    from fleetlearn.live.server import Server as Server
    from fleetlearn.live.server import serve as serve
    from fleetlearn.live.tokens import Tokens as Tokens
    from fleetlearn.live.volunteer import run_robot as run_robot
    from fleetlearn.methods import METHODS as METHODS
    from fleetlearn.methods import Method as Method
    from fleetlearn.report.page import write_report as write_report
    from fleetlearn.tasks.task import Task as Task

# Each name loads when first used, so that `fleetlearn --help` does not wait for JAX.
_HOMES = {
    "METHODS": "methods",
    "FleetlearnError": "errors",
    "Method": "methods",
    "Operator": "client.operator",
    "Robot": "client.robot",
    "Server": "live.server",
    "Task": "tasks.task",
    "Tokens": "live.tokens",
    "benchmark": "bench.benchmark",
    "demo": "experiment.demo",
    "evaluate": "experiment.loading",
    "export": "exporting.export",
    "inspect_data": "experiment.inspect_data",
    "load_policy": "experiment.loading",
    "measure_supervisors": "bench.supervisors",
    "run": "experiment.run",
    "run_robot": "live.volunteer",
    "serve": "live.server",
    "train": "experiment.train",
    "write_report": "report.page",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"fleetlearn has no {name!r}. It has {', '.join(_HOMES)}.")
    return getattr(importlib.import_module(f"fleetlearn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

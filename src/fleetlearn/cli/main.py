"""The `fleetlearn` command. Each command imports its work only when it runs."""

import signal
import sys
import threading
from collections.abc import Sequence

import tyro

from fleetlearn.cli.bench import Bench
from fleetlearn.cli.data import Data
from fleetlearn.cli.demo import Demo
from fleetlearn.cli.evaluate import Evaluate
from fleetlearn.cli.export import Export
from fleetlearn.cli.report import Report
from fleetlearn.cli.robot import Robot
from fleetlearn.cli.run import Run
from fleetlearn.cli.serve import Serve
from fleetlearn.cli.supervisors import Supervisors
from fleetlearn.cli.token import Token
from fleetlearn.cli.train import Train
from fleetlearn.errors import FleetlearnError

_COMMANDS = {
    "demo": Demo,
    "run": Run,
    "train": Train,
    "data": Data,
    "eval": Evaluate,
    "report": Report,
    "export": Export,
    "serve": Serve,
    "robot": Robot,
    "token": Token,
    "bench": Bench,
    "supervisors": Supervisors,
}


def main(arguments: Sequence[str] | None = None) -> None:
    command = tyro.extras.subcommand_cli_from_dict(
        _COMMANDS,  # type: ignore[arg-type]
        prog="fleetlearn",
        description="Many robots share one policy, ask for help when unsure, and learn from it.",
        args=arguments,
        config=(tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone),
    )
    usual_hook, sys.unraisablehook = sys.unraisablehook, _repeat_lost_interrupt
    try:
        command.execute()
    except (FleetlearnError, OSError) as error:
        sys.exit("\n".join([f"fleetlearn: {error}", *getattr(error, "__notes__", ())]))
    except KeyboardInterrupt:
        print(
            f"\nfleetlearn: interrupted. {getattr(command, 'AFTER_INTERRUPT', '')}", file=sys.stderr
        )
        sys.exit(128 + signal.SIGINT)
    finally:
        sys.unraisablehook = usual_hook


def _repeat_lost_interrupt(lost: sys.UnraisableHookArgs) -> None:
    """Python drops a Ctrl-C that lands in a garbage collector's callback, and JAX has one."""
    if issubclass(lost.exc_type, KeyboardInterrupt):
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(lost)

"""The `fleetlearn` command. Each command imports its work only when it runs."""

import signal
import sys
from collections.abc import Sequence

import tyro

from fleetlearn.cli.bench import Bench
from fleetlearn.cli.demo import Demo
from fleetlearn.cli.evaluate import Evaluate
from fleetlearn.cli.report import Report
from fleetlearn.cli.run import Run
from fleetlearn.errors import FleetlearnError

_COMMANDS = {"demo": Demo, "run": Run, "eval": Evaluate, "report": Report, "bench": Bench}


def main(arguments: Sequence[str] | None = None) -> None:
    command = tyro.extras.subcommand_cli_from_dict(
        _COMMANDS,  # type: ignore[arg-type]
        prog="fleetlearn",
        description="Many robots share one policy, ask for help when unsure, and learn from it.",
        args=arguments,
        config=(tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone),
    )
    try:
        command.execute()
    except (FleetlearnError, OSError) as error:
        sys.exit(f"fleetlearn: {error}")
    except KeyboardInterrupt:
        print(
            f"\nfleetlearn: interrupted. {getattr(command, 'AFTER_INTERRUPT', '')}", file=sys.stderr
        )
        sys.exit(128 + signal.SIGINT)

"""A live run, from its folder's opening to its summary."""

import asyncio
import logging
import socket
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import asdict
from typing import Any, Self

import uvloop

from fleetlearn.client.termination import termination_as_interrupt
from fleetlearn.data.files import write_json
from fleetlearn.errors import FleetlearnError
from fleetlearn.experiment.loading import load_version
from fleetlearn.experiment.run import Result
from fleetlearn.experiment.summary import summarise
from fleetlearn.experiment.trials import open_trials
from fleetlearn.live.app import make_app
from fleetlearn.live.charter import Charter
from fleetlearn.live.door import Door
from fleetlearn.live.hub import Hub
from fleetlearn.live.listening import listen, url_of, web_server
from fleetlearn.live.options import Options
from fleetlearn.live.tokens import Tokens
from fleetlearn.live.volunteer import take_part
from fleetlearn.progress import Progress
from fleetlearn.report.page import write_report
from fleetlearn.seeding import Stream, episode_seed

_POLL_SECONDS = 0.1
_logger = logging.getLogger(__name__)


def serve(**options: Any) -> Result:
    """Print the console's link and serve a live fleet, until Ctrl-C or its `steps` are done.

    The options are those of `fleetlearn serve --help`.
    """
    with Server(**options) as server, termination_as_interrupt(), suppress(KeyboardInterrupt):
        print(
            f"Console: {server.link('operator')}\n"
            f"For each robot or other operator: fleetlearn token {server.path} --help\n"
            "Ctrl-C stops the fleet and writes the report.",
            flush=True,
        )
        server.wait()
    return server.conclude()


class Server:
    """Serves in the background while it is entered. It takes the options of `serve`."""

    def __init__(self, **options: Any) -> None:
        self._charter = Charter(Options(**options))
        self.path = self._charter.folder.path
        self.tokens = Tokens(self.path)
        self._door = Door(self.tokens, self._charter.options.origins)
        self._ending, self._parking = threading.Event(), threading.Event()
        self._served: Future[None] = Future()

    def __enter__(self) -> Self:
        charter = self._charter
        with ExitStack() as stack:
            public = stack.enter_context(listen(charter.options))
            self.url = url_of(public, charter.options)
            # Hosted robots could not check a certificate, so they get a loopback port without.
            plain = Options(out=self.path, port=0)
            private = stack.enter_context(listen(plain))
            stack.enter_context(charter.folder.writing())
            charter.establish(public.getsockname()[1])
            # The event loop gives up the GIL often, and by default waits 5 ms to get it back.
            stack.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(0.0005)
            self._hub = Hub(charter)
            names = [f"sim-{n}" for n in range(charter.settings.robots if charter.task else 0)]
            hosted = {name: self._hub.recorder.number_of("robot", name) for name in names}
            listeners = {public: charter.options} | ({private: plain} if charter.task else {})
            _start(stack, self._ending, self._run, listeners)
            for name, robot in hosted.items():
                _start(stack, self._parking, self._host, name, robot, url_of(private, plain))
            self._closer = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._closer.close()
        self._served.result()

    def link(self, operator: str) -> str:
        """Return the console's address with a new token, in the part that browsers never send."""
        return f"{self.url}/#token={self.tokens.issue('operator', operator)}"

    def wait(self) -> None:
        """Return when the fleet has taken its `steps`, if it has a number of them."""
        settings = self._charter.settings
        goal = settings.robots * settings.steps or float("inf")
        while self._hub.recorder.moves < goal and not self._served.done():
            time.sleep(_POLL_SECONDS)

    def conclude(self) -> Result:
        """Once it has stopped, try the live policy alone, and write the summary and the report."""
        charter, recorder, curve = self._charter, self._hub.recorder, []
        folder, settings, seconds = charter.folder, charter.settings, recorder.seconds
        with folder.writing():
            extent = folder.extent()
            if charter.task and recorder.standing.live is not None:
                policy = load_version(folder, None, charter.method)
                with open_trials(charter.task, settings.robots) as trials:
                    progress, episodes = (
                        Progress(quiet=charter.options.quiet),
                        settings.eval_episodes,
                    )
                    scores = trials.run(
                        policy, episodes=episodes, seed=settings.seed, progress=progress
                    )
                curve.append({"version": policy.number, "tick": extent["steps"], "scores": scores})
            summary = summarise(folder, asdict(settings) | extent, curve) | {
                "wall_seconds": seconds
            }
            write_json(folder.summary_file, summary)
            write_report(folder.path, task=charter.task)
        return Result(folder.path, summary)

    def _run(self, listeners: dict[socket.socket, Options]) -> None:
        try:
            self._served.set_result(uvloop.run(self._serve(listeners)))
        except BaseException as error:
            self._parking.set()
            self._served.set_exception(_first_of(error))

    async def _serve(self, listeners: dict[socket.socket, Options]) -> None:
        app = make_app(self._hub, self._door)
        servers = {listener: web_server(app, options) for listener, options in listeners.items()}
        async with asyncio.TaskGroup() as group:
            chores = [group.create_task(c) for c in (self._hub.run(), self._door.keep_reviewing())]
            serving = [group.create_task(web.serve([socket])) for socket, web in servers.items()]
            while not self._ending.is_set():
                await asyncio.sleep(_POLL_SECONDS)
            for web in servers.values():
                web.should_exit = True
            await asyncio.wait(serving)
            for chore in chores:
                chore.cancel()

    def _host(self, name: str, robot: int, url: str) -> None:
        charter = self._charter
        assert charter.task
        while not (station := self._hub.station):
            if self._parking.wait(_POLL_SECONDS):
                return

        def seed_of(episodes_so_far: int) -> int:
            """As in a lockstep run, so that the report can replay an episode from the log."""
            # The server hears of an episode's end only with the first step of the next.
            episode = int(station.core.ledger.episode[robot]) + bool(episodes_so_far)
            return episode_seed(charter.settings.seed, Stream.FLEET, robot, episode)

        token = self._door.issue_for_hosted(name)
        try:
            take_part(charter.task, seed_of, self._parking, hz=charter.hz, server=url, token=token)
        except FleetlearnError as error:
            _logger.warning("%s has left the fleet. %s", name, error)


def _start(stack: ExitStack, ending: threading.Event, work: Any, *arguments: Any) -> None:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    stack.callback(thread.join)
    stack.callback(ending.set)


def _first_of(error: BaseException) -> BaseException:
    return _first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error

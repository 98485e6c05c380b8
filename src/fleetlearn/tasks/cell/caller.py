"""Calling a device that may fail or never answer."""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

from fleetlearn.tasks.cell.devices import Fault


class Caller:
    """Makes calls in order, in a thread that unlike an executor's cannot hang the program's end."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], Future] | None]
        self._calls = queue.SimpleQueue()
        threading.Thread(target=self._work, name=device, daemon=True).start()

    def call[T](self, function: Callable[[], T], deadline: float, *, insist: bool = False) -> T:
        """A call that has not begun by the deadline is never made, unless you `insist`."""
        answer: Future[T] = Future()
        self._calls.put((function, answer))
        try:
            if not wait([answer], deadline - time.monotonic()).done:
                raise Fault(f"The {self._device} does not answer. Check its power and cable.")
        finally:
            if not insist:
                answer.cancel()
        if error := answer.exception():
            raise Fault(f"The {self._device} failed: {str(error) or repr(error)}") from error
        return answer.result()

    def close(self) -> None:
        self._calls.put(None)

    def _work(self) -> None:
        for function, answer in iter(self._calls.get, None):
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(function())
                except Exception as error:
                    answer.set_exception(error)

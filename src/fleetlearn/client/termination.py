"""By default `kill` or a closed terminal ends Python at once, and a robot would go on moving."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
"""Windows has no SIGHUP."""


@contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """Treat both like Ctrl-C, unless the program has its own plans for them, as under `nohup`."""
    is_main = threading.current_thread() is threading.main_thread()
    taken = [one for one in _SIGNALS if is_main and signal.getsignal(one) is signal.SIG_DFL]

    def handle_with(handler: Callable[..., None] | signal.Handlers) -> None:
        for number in taken:
            signal.signal(number, handler)

    def interrupt(*_: object) -> None:
        handle_with(signal.SIG_IGN)  # They often come in twos, and the stop must not be cut short.
        raise KeyboardInterrupt

    handle_with(interrupt)
    try:
        yield
    finally:
        handle_with(signal.SIG_DFL)

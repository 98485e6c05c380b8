"""Installing a simulator, and importing it without what it needs only for drawing."""

import importlib
import os
import sys
from types import ModuleType
from typing import Any


class Deferred(ModuleType):
    """Stands in for a module, and loads the real one if it is ever used."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(importlib.import_module(self.__name__), name)


def install_command(extra: str, simulator: str) -> str:
    """The extra holds current builds of the libraries that the simulator pins to old ones."""
    return (
        f"pip install 'fleetlearn[{extra}]' && "
        f"pip install --no-deps --ignore-requires-python {simulator}"
    )


def import_headless(name: str, *stand_ins: Deferred) -> Any:
    """OpenCV always gets a stand-in, since its usual build cannot load without libGL."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    offered = {module.__name__: module for module in (Deferred("cv2"), *stand_ins)}
    lent = {name: module for name, module in offered.items() if name not in sys.modules}
    sys.modules.update(lent)
    try:
        return importlib.import_module(name)
    finally:
        for borrowed in lent:
            del sys.modules[borrowed]

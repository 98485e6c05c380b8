"""Importing a simulator without the libraries that it needs only for drawing."""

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


def import_headless(name: str, *stand_ins: Deferred) -> Any:
    """OpenCV always gets a stand-in, since it cannot load where libGL is missing."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    offered = {module.__name__: module for module in (Deferred("cv2"), *stand_ins)}
    lent = {name: module for name, module in offered.items() if name not in sys.modules}
    sys.modules.update(lent)
    try:
        return importlib.import_module(name)
    finally:
        for borrowed in lent:
            del sys.modules[borrowed]

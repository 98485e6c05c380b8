"""Drawing a pose with MuJoCo's own renderer, which needs OpenGL."""

import copy
import logging
from typing import Any, ClassVar

import numpy as np
from jaxtyping import Float

from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.camera import Picture, opening_graphics
from fleetlearn.tasks.mujoco.loading import OPENGL_ADVICE, import_mujoco

_logger = logging.getLogger(__name__)


class Viewer:
    """It opens OpenGL at its first picture. A `rough` one leaves out what is slow in software."""

    _fault: ClassVar[str | None] = None
    """Why this process has no OpenGL. A second try, from another thread, would hang in MuJoCo."""

    def __init__(self, model: Any, height: int, width: int, *, rough: bool = False) -> None:
        self._model, self._size, self._rough = model, (height, width), rough
        self._renderer: Any = None

    def draw(self, qpos: Float[np.ndarray, " nq"]) -> Picture:
        mujoco = import_mujoco()
        self._renderer = self._renderer or self._open()
        # On a copy of the pose, so that looking changes no episode.
        data = mujoco.MjData(self._model)
        data.qpos = qpos
        mujoco.mj_forward(self._model, data)
        self._renderer.update_scene(data, "view")
        for flag in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
            self._renderer.scene.flags[flag] = not self._rough
        return self._renderer.render()

    def glance(self, qpos: Float[np.ndarray, " nq"]) -> Picture | None:
        """Draw, or else say why that cannot be done and return None."""
        try:
            return None if Viewer._fault else self.draw(qpos)
        except FleetlearnError as error:
            _logger.warning("There will be no pictures. %s", error)
            return None

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None

    def _open(self) -> Any:
        if self._rough:
            self._model = copy.copy(self._model)
            quality = self._model.vis.quality
            quality.offsamples = quality.shadowsize = 0
            quality.numslices, quality.numstacks, quality.numquads = 12, 6, 1
        with opening_graphics():
            if not Viewer._fault:
                try:
                    return import_mujoco().Renderer(self._model, *self._size)
                except Exception as error:
                    Viewer._fault = f"Cannot draw, as MuJoCo found no OpenGL ({error})."
        raise FleetlearnError(f"{Viewer._fault} {OPENGL_ADVICE}")

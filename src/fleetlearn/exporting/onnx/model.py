"""The ONNX file of a policy: its translated step, and what a stranger needs to know to drive it."""

import json
import math
from importlib import metadata
from typing import Any

import jax
import onnx

from fleetlearn.errors import FleetlearnError
from fleetlearn.exporting.onnx.agreement import agrees
from fleetlearn.exporting.onnx.graph import UntranslatableError
from fleetlearn.exporting.onnx.step import OUTPUTS, Step
from fleetlearn.exporting.onnx.translate import to_onnx
from fleetlearn.policies.version import PolicyVersion
from fleetlearn.robots.spaces import Spaces

_MANUAL = (
    "Call it once for each control step, with one row for each robot. Observations and actions "
    "are in the environment's units. `memory` is zeros when an episode begins, and after that the "
    "last `next_memory`: it holds the observation history and the rest of the action chunk. Set "
    "memory[:, 0] to 0 to drop that rest, as after a takeover. `noise` is any two integers that "
    "change with each step, such as a seed and the step's number."
)
_ADVICE = "Run it with fleetlearn.load_policy, or train one that exports, such as iifl or bc."


def policy_as_onnx(version: PolicyVersion, spaces: Spaces, **notes: Any) -> bytes:
    """`notes` join the metadata, whose values are all JSON."""
    step, kind = Step(version, spaces), type(version.policy).__name__
    try:
        model = to_onnx(jax.vmap(step), step.inputs, OUTPUTS)
    except UntranslatableError as error:
        raise FleetlearnError(
            f"{kind} cannot be exported to ONNX, as it uses {error}. {_ADVICE}"
        ) from None
    model.producer_name, model.producer_version = "fleetlearn", metadata.version("fleetlearn")
    model.doc_string = _MANUAL
    threshold = version.threshold if math.isfinite(version.threshold) else None
    notes |= {"policy": kind, "version": version.number, "threshold": threshold}
    notes |= {**vars(version.span), "spaces": spaces.to_json()}
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in notes.items()})
    content = model.SerializeToString()
    if not agrees(content, step, version, spaces):
        raise FleetlearnError(
            f"{kind} cannot be exported to ONNX, as it decides otherwise under onnxruntime than "
            f"it does here. {_ADVICE}"
        )
    return content

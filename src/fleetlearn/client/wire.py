"""The messages of docs/protocol.md. Their annotations are the checks on what arrives."""

from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from jaxtyping import Float
from msgspec import Meta
from numpy.typing import ArrayLike

PROTOCOL = 1
REFUSED = 4000
"""The close code after which a client must not come back."""
SILENCE_SECONDS = 0.4
"""After so long without a word from the server, a robot stops."""
ALIVE_SECONDS = 0.15
MAX_FRAME_BYTES = 2**20

Finite = Annotated[float, Meta(ge=-1e30, le=1e30)]
Positive = Annotated[float, Meta(gt=0, le=1e30)]
Count = Annotated[int, Meta(ge=0, lt=2**53)]
Floats = bytes
EndingName = Literal["terminated", "truncated", "failed"]


def floats(values: ArrayLike | None) -> Floats | None:
    return None if values is None else np.asarray(values, "<f4").tobytes()


def numbers(packed: Floats) -> Float[np.ndarray, " size"]:
    return np.frombuffer(packed, "<f4")


def _snake_case(name: str) -> str:
    return "".join(f"_{c.lower()}" if c.isupper() else c for c in name).lstrip("_")


class Message(msgspec.Struct, tag=_snake_case, omit_defaults=True, kw_only=True):
    """Its `type` is the name of its class."""


class Hello(Message):
    protocol: int
    spaces: dict[str, Any]
    hz: Annotated[float, Meta(ge=0.01, le=1000)]
    action_names: list[Annotated[str, Meta(max_length=200)]] | None = None
    handover_speed: list[Positive] | None = None


class Last(msgspec.Struct, omit_defaults=True):
    executed: bool
    late: bool = False
    applied_action: Floats | None = None
    reward: Finite = 0.0
    cost: Finite = 0.0
    round_trip: Positive | None = None
    ending: EndingName | None = None
    success: bool | None = None
    observation: Floats = b""
    images: list[bytes] = []


class Step(Message):
    number: Count
    observation: Floats = b""
    images: list[bytes] = []
    frame: Annotated[bytes, Meta(max_length=MAX_FRAME_BYTES)] | None = None
    position: Floats | None = None
    proposal: Floats | None = None
    wants_help: bool = False
    needs_reset: bool = False
    last: Last | None = None


class Bye(Message):
    last: Last | None = None


class Request(Message, kw_only=True):
    id: Count | Annotated[str, Meta(max_length=64)] | None = None


class Input(Request):
    robot: Count
    tick: Count
    action: list[Finite] | None = None
    once: bool = False


class Presence(Request):
    present: bool


class Watch(Request):
    robot: Count | None


class Take(Request):
    robot: Count


class HandBack(Request):
    pass


class ResetDone(Request):
    robot: Count


class Outcome(Request):
    robot: Count
    success: bool


class Discard(Request):
    pass


class Stop(Request):
    robot: Count | None = None


class Lift(Request):
    robot: Count | None


class Pin(Request):
    version: Count | None


class RollBack(Request):
    pass


FROM_ROBOT = msgspec.msgpack.Decoder(Hello | Step | Bye)
FROM_OPERATOR = msgspec.json.Decoder(
    Input | Presence | Watch | Take | HandBack | ResetDone | Outcome | Discard | Stop | Lift | Pin
    | RollBack
)  # fmt: skip

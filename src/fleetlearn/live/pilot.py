"""The policy's part in a batch of steps: what each robot would do, and who needs help."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from fleetlearn.data.steps import NO_POLICY
from fleetlearn.fleet.core import Proposal
from fleetlearn.fleet.gates import Gate, Situation, ask_gate
from fleetlearn.fleet.ledger import Ledger
from fleetlearn.live.seat import Need, Seat
from fleetlearn.policies.batching import map_rows
from fleetlearn.policies.recall import Answer, Recall
from fleetlearn.policies.version import PolicyVersion, noise_for
from fleetlearn.robots.spaces import Spaces


class Pilot(NamedTuple):
    """A policy that has been compiled for the only batch sizes at which it will be called."""

    policy: PolicyVersion
    trained: bool
    small: int
    large: int

    @classmethod
    def warmed_up(cls, policy: PolicyVersion, spaces: Spaces, *, trained: bool) -> Pilot:
        pilot = cls(policy, trained, *((4, 4) if spaces.cameras else (8, 32)))
        widths = spaces.observation_size, spaces.action_size
        for rows in {pilot.small, pilot.large}:
            blanks = (np.zeros((rows, width), np.float32) for width in widths)
            pilot.decide(*blanks, noise=noise_for(range(rows), range(rows)))
        return pilot

    def decide(self, *columns: np.ndarray, noise: np.ndarray) -> Answer:
        """A padded row costs as much as a real one, so a short remainder goes in small batches."""
        count, rest = len(noise), len(noise) % self.large
        cut = count - rest if rest <= 2 * self.small else count
        parts = [
            map_rows(self.policy.decide, *(c[start:end] for c in (*columns, noise)), size=size)
            for start, end, size in ((0, cut, self.large), (cut, count, self.small))
            if start < end
        ]
        actions, uncertainties = map(np.concatenate, zip(*parts, strict=True))
        return actions, uncertainties


def propose(
    pilot: Pilot | None,
    recall: Recall,
    seats: Sequence[Seat],
    observations: np.ndarray,
    ledger: Ledger,
) -> Proposal:
    """A robot's own proposal comes first. With neither that nor a policy, the action is NaN."""
    robots = np.array([seat.robot for seat in seats])
    previous = ledger.last_action[robots]
    if pilot and any(seat.report.proposal is None for seat in seats):
        threshold, number = pilot.policy.threshold, pilot.policy.number
        ask = partial(pilot.decide, noise=noise_for(robots, ledger.tick[robots] % 2**32))
        steps = ledger.step[robots]
        actions, uncertainty = recall.decide(ask, number, robots, steps, observations, previous)
        actions[np.isnan(actions).any(axis=1)] = np.nan
    else:
        actions, uncertainty = np.full_like(previous, np.nan), np.full(len(seats), math.inf)
        threshold, number = math.inf, NO_POLICY
    versions = np.full(len(seats), number)
    for row, seat in enumerate(seats):
        if seat.report.proposal is not None:
            actions[row], uncertainty[row], versions[row] = seat.report.proposal, np.nan, NO_POLICY
        elif not (seat.simulated or (pilot and pilot.trained)):
            actions[row] = np.nan
    return Proposal(actions, uncertainty, threshold, versions)


def prioritise(
    gate: Gate,
    seats: Sequence[Seat],
    situation: Situation,
    untaught: Bool[np.ndarray, " robots"],
    abandoned: set[int],
) -> Float[np.ndarray, "robots classes"]:
    """Set each seat's need. The method's gate comes first, and then the reasons of a live fleet."""
    by_gate = ask_gate(gate, situation)
    flags = zip(
        situation.failed.tolist(),
        untaught.tolist(),
        by_gate.max(axis=1) > 0,
        strict=True,
    )
    for seat, row in zip(seats, flags, strict=True):
        seat.need = _need(seat, seat.robot in abandoned, *row)
    asking = np.array([seat.need is not None for seat in seats])
    priority = np.column_stack([np.where(asking[:, None], by_gate, 0.0), asking])
    for seat, urgency in zip(seats, priority.tolist(), strict=True):
        seat.urgency = tuple(urgency)
    return priority


def _need(seat: Seat, abandoned: bool, failed: bool, untaught: bool, unsure: bool) -> Need | None:
    if failed:
        return "failed"
    if untaught:
        return "untaught"
    if seat.report.step.wants_help or abandoned:
        return "asked"
    if seat.stall.stalled:
        return "stalled"
    return "unsure" if unsure and not seat.trusted_steps else None

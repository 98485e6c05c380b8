"""What each robot carries between steps: its last observations, and the rest of its chunk."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float, Int

from fleetlearn.data.files import Arrays
from fleetlearn.data.steps import Mode, Steps
from fleetlearn.policies.span import Span
from fleetlearn.robots.spaces import Spaces

Ids = Int[np.ndarray, " robots"]
Answer = tuple[Float[np.ndarray, "robots act"], Float[np.ndarray, " robots"]]
"""Actions and uncertainties."""


class Recall:
    """Each step is `decide`, if there is a policy, and then `record` or `advance`."""

    def __init__(self, span: Span, spaces: Spaces) -> None:
        self._span, self._spaces = span, spaces
        self._robots = np.zeros(
            0,
            [
                ("past", "f4", (span.history - 1, spaces.observation_size)),
                ("chunk", "f4", (span.chunk, spaces.action_size)),
                ("left", "i8"),
                ("uncertainty", "f4"),
                ("version", "i8"),
            ],
        )

    def decide(
        self,
        ask: Callable[[np.ndarray, np.ndarray], Answer],
        version: int,
        robots: Ids,
        steps: Int[np.ndarray, " robots"],
        observations: Float[np.ndarray, "robots obs"],
        previous_actions: Float[np.ndarray, "robots act"],
    ) -> Answer:
        """Go on with each robot's chunk, or `ask` for a new one in the span's wide spaces.

        A chunk keeps the uncertainty with which it was chosen, and ends with its policy's version.
        """
        span, spaces = self._span, self._spaces
        if span.is_plain:
            return ask(observations, previous_actions)
        known = self._known(robots)
        stale = (steps == 0) | (known["left"][robots] == 0) | (known["version"][robots] != version)
        if stale.any():
            chunks, uncertainties = ask(
                span.join_observations(spaces, self._seen(robots, steps, observations)),
                span.join_previous(spaces, previous_actions),
            )
            renewed = robots[stale]
            known["chunk"][renewed] = span.split_actions(spaces, chunks[stale])
            known["uncertainty"][renewed] = uncertainties[stale]
            known["left"][renewed], known["version"][renewed] = span.chunk, version
        return known["chunk"][robots, -known["left"][robots]], known["uncertainty"][robots]

    def record(self, rows: Steps) -> None:
        """A takeover or a hold cancels the rest of a chunk."""
        self.advance(rows.robot, rows.step, rows.observation, rows.mode == Mode.POLICY)

    def advance(
        self,
        robots: Ids,
        steps: Int[np.ndarray, " robots"],
        observations: Float[np.ndarray, "robots obs"],
        followed: Bool[np.ndarray, " robots"] | bool,
    ) -> None:
        if not self._span.is_plain:
            known = self._known(robots)
            known["past"][robots] = self._seen(robots, steps, observations)[:, :-1]
            left = np.maximum(known["left"][robots] - 1, 0)
            known["left"][robots] = left * followed

    def cancel(self, robots: Ids) -> None:
        self._known(robots)["left"][robots] = 0

    def snapshot(self) -> Arrays:
        return {} if self._span.is_plain else {"recall": self._robots.view(np.uint8).copy()}

    def restore(self, snapshot: Arrays) -> None:
        if not self._span.is_plain:
            self._robots = snapshot["recall"].view(self._robots.dtype).copy()

    def _seen(
        self, robots: Ids, steps: np.ndarray, observations: np.ndarray
    ) -> Float[np.ndarray, "robots history obs"]:
        """An episode's first observation stands in for those before it."""
        now = observations[:, None]
        past = np.where((steps == 0)[:, None, None], now, self._robots["past"][robots])
        return np.concatenate([now, past], axis=1)

    def _known(self, robots: Ids) -> np.ndarray:
        if (missing := robots.max(initial=-1) + 1 - len(self._robots)) > 0:
            self._robots = np.append(self._robots, np.zeros(missing, self._robots.dtype))
        return self._robots

"""The driver that takes simulated robots through the fleet's core, one step of all at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from fleetlearn.data.files import Arrays
from fleetlearn.data.steps import Steps, moves
from fleetlearn.errors import FleetlearnError
from fleetlearn.fleet.core import Fleet, Ids, Proposal, Rules
from fleetlearn.policies.recall import Recall
from fleetlearn.policies.span import PLAIN, Span
from fleetlearn.policies.version import PolicyVersion, noise_for
from fleetlearn.robots.batch import Outcome, Robots
from fleetlearn.supervisors.supervisor import NamedSupervisor, Scene

_FEWEST_DECIDED = 64
"""One call on a CPU. A smaller batch would be compiled anew, and might round otherwise."""


class Lockstep:
    """A step is `propose`, then `core.observe` and `core.allocate` by the caller, then `act`."""

    def __init__(
        self,
        robots: Robots,
        count: int,
        *,
        rules: Rules,
        seed_of: Callable[[int, int], int],
        people: Sequence[NamedSupervisor] = (),
        span: Span = PLAIN,
    ) -> None:
        """`seed_of` gives the seed of a robot's episode, by their numbers."""
        self.robots, self._seed_of, self._people = robots, seed_of, people
        sizes = robots.spaces.observation_size, robots.spaces.action_size
        self.core = Fleet(
            robots=count, observation_size=sizes[0], action_size=sizes[1], rules=rules
        )
        self.everyone = self.core.everyone
        for person in range(len(people)):
            self.core.join(person)
        self.observations = np.zeros((count, sizes[0]), np.float32)
        self.route_completions = np.full(count, np.nan)
        """As each robot reported after its last step. The log does not hold them."""
        self._episode_seeds = np.zeros(count, np.uint32)
        self._started = np.zeros(count, bool)
        self._recall = Recall(span, robots.spaces)

    def snapshot(self) -> Arrays:
        return self.core.snapshot() | self._recall.snapshot()

    def restore(self, snapshot: Arrays) -> None:
        self.core.restore(snapshot)
        self._recall.restore(snapshot)

    def start_episodes(self, robots: Ids) -> None:
        """Reset those of `robots` whose current episode has not begun."""
        new = robots[~self._started[robots]]
        if len(new):
            places = zip(new.tolist(), self.core.ledger.episode[new].tolist(), strict=True)
            seeds = [self._seed_of(*place) for place in places]
            self.observations[new] = self.robots.reset(new.tolist(), seeds)
            self._episode_seeds[new], self._started[new] = seeds, True

    def abandon_episodes(self, robots: Ids) -> None:
        """Give up episodes that cannot go on. The reset that follows also mends a failure."""
        ledger = self.core.ledger
        ledger.begin_episodes(robots)
        ledger.failed[robots], ledger.reset_progress[robots] = False, 0
        self._started[robots] = False

    def propose(
        self, robots: Ids, policy: PolicyVersion | None, *, with_uncertainty: bool = True
    ) -> Proposal:
        self.start_episodes(robots)
        if policy is None:
            # With nothing learned, every robot is as unsure as can be.
            return Proposal(uncertainty=np.full(len(robots), math.inf), threshold=0.0)
        # Deciding for the whole fleet keeps to one compiled shape. But a few trials need only the
        # first robots of a large one, and for those a power of two keeps to few.
        first = slice(max(1 << int(robots.max()).bit_length(), _FEWEST_DECIDED))
        ledger = self.core.ledger
        steps, previous = ledger.step[first], ledger.last_action[first]
        noise = noise_for(self._episode_seeds[first], steps)
        ask = partial(policy.decide, noise=noise, with_uncertainty=with_uncertainty)
        actions, uncertainties = self._recall.decide(
            ask, policy.number, self.everyone[first], steps, self.observations[first], previous
        )
        rows = self.core.rows_of(robots)
        if np.isnan(actions[rows]).any():
            raise FleetlearnError(
                f"Policy {policy.number} proposed an action that is not a number. "
                "Check the `decide` of the method's policy."
            )
        return Proposal(actions[rows], uncertainties[rows], policy.threshold, policy.number)

    def demonstrate(self, robots: Ids) -> Steps:
        """Take a whole step in which each robot is driven by the person of the same number."""
        self.start_episodes(robots)
        self.core.observe(robots, self.observations[robots], Proposal())
        for robot in robots.tolist():
            self.core.assign(supervisor=robot, robot=robot)
        return self.act(robots)

    def act(self, robots: Ids) -> Steps:
        core, spaces = self.core, self.robots.spaces
        if len(helped := core.unanswered()):
            pairs = zip(core.ledger.supervisor[helped].tolist(), self._scenes(helped), strict=True)
            answers = [self._people[person].ask(scene, spaces) for person, scene in pairs]
            core.answer_all(helped, np.array(answers))
        mode, actions = core.command(robots)
        moving, rows = np.flatnonzero(moves(mode)), core.rows_of(robots)
        if len(moving) == len(robots):
            outcome = self.robots.step(robots.tolist(), actions)
        else:
            outcome = Outcome.uneventful(self.observations[rows], spaces.action_size)
            if len(moving):
                commands = actions.take(moving, axis=0)
                outcome.put(moving, self.robots.step(robots[moving].tolist(), commands))
        time = float(core.ledger.tick[robots[0]]) * self.robots.step_seconds
        steps = core.record(robots, outcome, time)
        self._recall.record(steps)
        self.observations[rows] = outcome.observation
        self.route_completions[rows] = outcome.route_completion
        self._started[rows] = core.ledger.step[rows] > 0
        return steps

    def scene(self, robot: int) -> Scene:
        return next(self._scenes(np.array([robot])))

    def _scenes(self, robots: Ids) -> Iterator[Scene]:
        ledger = self.core.ledger
        columns = self.everyone, ledger.episode, ledger.step, self._episode_seeds, ledger.tick
        places = zip(*(column[robots].tolist() for column in columns), strict=True)
        for robot, episode, step, seed, tick in places:
            observation, env = self.robots.show(robot)
            yield Scene(
                observation=observation,
                env=env,
                robot=robot,
                episode=episode,
                step=step,
                episode_seed=seed,
                tick=tick,
            )

"""The fleet at work: observe, decide, allocate, act, record, learn."""

import math
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from fleetlearn.data.files import damaged, pack_arrays, read_arrays, reading, write_atomically
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.steps import Steps
from fleetlearn.experiment.lockstep import Lockstep
from fleetlearn.experiment.plan import Plan
from fleetlearn.experiment.replay import pick_up
from fleetlearn.fleet.budget import Budget
from fleetlearn.fleet.core import Rules
from fleetlearn.fleet.gates import Situation, ask_gate
from fleetlearn.learners.widening import Widener
from fleetlearn.progress import Progress
from fleetlearn.robots.batch import Robots
from fleetlearn.seeding import Stream, derive_rng, episode_seed
from fleetlearn.supervisors.person import Person, Watch


class Operation:
    """Runs a plan's fleet from wherever the folder's log ends."""

    def __init__(
        self, plan: Plan, robots: Robots, folder: RunFolder, progress: Progress, started: float
    ) -> None:
        """`started` is when the run would have begun on `time.monotonic`, had it never paused."""
        settings, method = plan.settings, plan.method
        self._plan, self._folder, self._progress, self._started = plan, folder, progress, started
        self._budget = Budget(settings.human_budget, "even" if method.effort_of else "selective")
        person = Person(
            delay_steps=round(settings.reaction_delay / _step_seconds(robots)),
            tolerance=settings.tolerance,
            noise=settings.noise,
            practice_steps=settings.practice_steps,
        )
        watchers = settings.humans if method.watched else 0
        self._watch = Watch(person, plan.supervisors, robots.spaces, watchers) if watchers else None
        self._driver = Lockstep(
            robots,
            settings.robots,
            rules=Rules(takeover_steps=settings.takeover_steps, reset_steps=settings.reset_steps),
            seed_of=partial(episode_seed, settings.seed, Stream.FLEET),
            people=[person.hands(supervisor, robots.spaces) for supervisor in plan.people],
            span=plan.span,
        )
        horizon = settings.robots * settings.steps
        self._learner = method.schedule.start(
            method.policy, method.objective, plan.span.widen(robots.spaces), settings.seed, horizon
        )
        self._widen = Widener(plan.span, robots.spaces)

    def run(self) -> None:
        log = self._folder.steps.with_cameras(self._driver.robots.spaces.cameras)
        total = self._plan.settings.steps
        first = self._pick_up()
        with log, self._progress.stage("Fleet steps", total, first) as advance:
            for tick in range(first, total):
                self._learn(tick, last=False)
                steps = self._step(tick)
                seconds = np.array(time.monotonic() - self._started)
                bookmark = self._driver.snapshot() | {"wall_seconds": seconds}
                log.append(steps, bookmark | (self._watch.snapshot() if self._watch else {}))
                self._feed([steps])
                advance(1)
            self._feed([], last=True)
            self._learn(total, last=True)

    def _pick_up(self) -> int:
        folder = self._folder
        self._feed(folder.demonstrations.whole(), last=True)
        self._feed(folder.steps.whole())
        if folder.learner_file.exists():
            with reading(folder.learner_file):
                self._learner.restore(read_arrays(folder.learner_file))
        pick_up(self._driver, folder.steps, replayable=self._plan.task.replayable)
        if self._watch and (bookmark := folder.steps.bookmark()):
            self._watch.restore(bookmark)
        tick = int(self._driver.core.ledger.tick[0])
        if (policy := self._learner.current) and policy.tick > tick:
            raise damaged(
                folder.steps.folder, f"it ends at step {tick}, not {policy.tick} or later"
            )
        if tick:
            folder.record_event(tick, "resumed")
        return tick

    def _step(self, tick: int) -> Steps:
        driver, settings = self._driver, self._plan.settings
        core, everyone = driver.core, driver.everyone
        progress = (tick + 1) / settings.steps
        markup = self._budget.markup(int(core.ledger.spent), progress)
        proposal = driver.propose(everyone, self._learner.current)
        proposal = proposal._replace(threshold=proposal.threshold * markup)
        rng = derive_rng(settings.seed, Stream.ALLOCATION, tick)
        situation = Situation(
            observation=driver.observations.copy(),
            step=core.ledger.step.copy(),
            failed=core.ledger.failed.copy(),
            uncertainty=np.array(proposal.uncertainty),
            threshold=proposal.threshold,
            rationed=markup > 1,
            rng=rng,
        )
        core.observe(
            everyone, driver.observations, proposal, ask_gate(self._plan.method.gate, situation)
        )
        allowance = self._budget.allowance(progress)
        if self._watch:
            proposed = np.broadcast_to(proposal.action, core.ledger.last_action.shape)
            self._watch.look(core, proposed, driver.scene, allowance)
        core.allocate(rng, allowance)
        return driver.act(everyone)

    def _feed(self, parts: Iterable[Steps], *, last: bool = False) -> None:
        for steps in self._widen(parts, last=last):
            self._learner.add(steps)

    def _learn(self, tick: int, *, last: bool) -> None:
        if not self._learner.due(tick, last=last):
            return
        folder = self._folder
        published, notes = self._learner.train(tick, self._progress)
        # In this order a crash never leaves a learner that knows more than the log does.
        folder.steps.flush()
        if published:
            replace(published, span=self._plan.span).save(folder.policy_file(published.number))
        write_atomically(folder.learner_file, pack_arrays(self._learner.snapshot()))
        if published:
            folder.record_event(tick, "published", version=published.number, **notes)
        else:
            folder.record_event(tick, "diverged", **notes)
            self._progress.say(f"Training diverged at step {tick}. The last policy stays.")


def _step_seconds(robots: Robots) -> float:
    """Take an environment that does not say to run at 10 Hz."""
    return robots.step_seconds if 0 < robots.step_seconds < math.inf else 0.1

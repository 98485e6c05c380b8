"""One source as rows of the log."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from gymnasium.spaces import Box, Dict, Space

from fleetlearn.data.steps import NO_POLICY, NOBODY, UNREPORTED, Ending, Mode, Steps
from fleetlearn.datasets.choice import choose_action, choose_observation, choose_signals
from fleetlearn.datasets.flags import as_flags
from fleetlearn.datasets.gathering import gathered
from fleetlearn.datasets.meaning import Meaning, camera_names
from fleetlearn.datasets.names import ENDINGS, short
from fleetlearn.datasets.parts import entry_names, join
from fleetlearn.datasets.source import Block, Source, interpreting, listed
from fleetlearn.robots.spaces import Spaces

_BLOCK_BYTES = 2**20
_BOOKKEEPING_BYTES = 100
"""What a row of the log takes beside its vectors."""


class Recording(Protocol):
    path: Path
    format: str
    observation_space: Space
    declared: Spaces | None
    action_limit: float | None
    frames: int | None
    """How many it has, if it says."""
    meaning: Meaning
    observation_labels: list[str]
    action_labels: list[str]
    """One for each number."""
    used: dict[str, list[str]]
    """The columns that are read, by role, and those that are `unused`."""
    warnings: dict[str, str]

    def steps(self, *, pictures: bool) -> Iterator[Steps]:
        """Yield every frame as it is, finite or not, with robots numbered from 0."""
        ...

    def actions(self) -> Iterator[np.ndarray]: ...


class Foreign:
    """A recording in someone else's format: one robot, whose episodes follow each other."""

    def __init__(self, source: Source, wanted: Spaces | None) -> None:
        self._source, self.path, self.format = source, source.path, source.format
        self.warnings, self.action_limit = source.warnings, source.action_limit
        self.frames, options = source.frames, source.options
        rearranged = options.observation_columns or options.action_columns or options.picture_height
        self.declared = None if rearranged else source.spaces
        self._action, self._signals = (
            choose_action(source, wanted or self.declared),
            choose_signals(source),
        )
        self._observation = choose_observation(source, wanted or self.declared)
        self._numbers = numbers = [part for part in self._observation if not part.picture]
        cameras = {part.name: part.picture for part in self._observation if part.picture}
        self.observation_labels = [label for part in numbers for label in part.labels]
        self.action_labels = [label for part in self._action for label in part.labels]
        vector = Box(-np.inf, np.inf, (len(self.observation_labels),))
        entries = [(short(n), Box(0, 255, shape, np.uint8)) for n, shape in cameras.items()]
        self.observation_space: Space = (
            Dict([("state", vector)][: len(numbers)] + entries) if cameras else vector
        )
        joined = len(numbers) > 1 and any(part.size > 1 for part in numbers)
        # Columns that the user lines up with a task need not be called what the task calls them.
        lined_up = wanted and options.observation_columns
        self.meaning = Meaning(
            hz=options.data_hz or source.hz,
            action_names=entry_names(self._action),
            observation_names=entry_names(numbers),
            observation_parts=[short(p.name) for p in numbers] if joined and not lined_up else None,
            cameras=None if lined_up else camera_names(list(cameras)),
        )
        taken = {part.name for part in self._observation + self._action}
        taken |= {*self._signals.values(), *source.episode_columns}
        self.used = {
            "observation": [part.title for part in self._observation],
            "action": [part.title for part in self._action],
            "episode": list(source.episode_columns),
            **{role: [name] for role, name in self._signals.items()},
            "unused": [name for name in source.columns if name not in taken],
        }

    def actions(self) -> Iterator[np.ndarray]:
        with interpreting(self.path):
            for block in self._blocks([part.name for part in self._action]):
                yield join(self._action, block.values)

    def steps(self, *, pictures: bool) -> Iterator[Steps]:
        seen = self._observation if pictures else self._numbers
        names = [part.name for part in seen + self._action] + list(self._signals.values())
        tick = episode = step = 0
        unflagged: list[int] = []
        with interpreting(self.path):
            for block in self._blocks(names):
                last, rows = block.last, np.arange(len(block))
                observation = join(seen, block.values) if seen else np.empty((len(block), 0), "f4")
                final = np.full_like(observation, np.nan)
                known = seen and all(part.name in block.final for part in seen)
                final[last] = join(seen, block.final) if known else observation[last]
                starts = np.append(-step, rows[last] + 1)
                within = last.cumsum() - last
                flags = self._flags(block)
                over = np.any(
                    [np.zeros_like(last), *(flags[r] for r in ENDINGS if r in flags)], axis=0
                )
                unflagged += (episode + within[last & ~over]).tolist()
                yield self._label(
                    block,
                    flags,
                    observation=observation,
                    final_observation=final,
                    episode=(episode + within).astype(np.int32),
                    step=(rows - starts[within]).astype(np.int32),
                    tick=tick + rows,
                    time=(tick + rows) / (self.meaning.hz or np.nan),
                )
                tick, episode, step = (
                    tick + len(block),
                    episode + last.sum(),
                    len(block) - starts[-1],
                )

        if 0 < len(unflagged) < episode:
            self.warnings["unfinished_episodes"] = (
                f"{len(unflagged):,} of {episode:,} episodes stop without the flag that ends the "
                f"others, so they may be cut off: {listed(unflagged, 10)}."
            )

    def _flags(self, block: Block) -> dict[str, np.ndarray]:
        flags = {role: name for role, name in self._signals.items() if role != "reward"}
        values = {role: block.values[name] for role, name in flags.items()}
        if "success" in values:  # Often left empty until an episode's end.
            values["success"] = np.nan_to_num(values["success"])
        return {role: as_flags(values[role], self.path, name) for role, name in flags.items()}

    def _label(self, block: Block, flags: Mapping[str, np.ndarray], **columns: np.ndarray) -> Steps:
        count, action = len(block), join(self._action, block.values)
        reward = block.values.get(self._signals.get("reward", ""), np.zeros(count))
        reward = np.nan_to_num(reward.reshape(count).astype(float), posinf=0, neginf=0)
        never = np.zeros(count, bool)
        human = flags.get("intervention", ~never)
        if "autonomous" in flags:
            human = flags.get("intervention", never) | ~flags["autonomous"]
        # `done` alone may be a time limit. Beside `truncated`, what is left of it is terminal.
        implied = flags.get("done", never) & ~flags.get("truncated", ~never)
        ending = np.where(flags.get("terminated", implied), Ending.TERMINATED, Ending.TRUNCATED)
        person = np.where(human, 0, NOBODY).astype(np.int32)
        return Steps(
            **columns,
            robot=np.zeros(count, np.int32),
            action=action,
            proposed_action=np.full_like(action, np.nan),
            mode=np.where(human, Mode.HUMAN, Mode.POLICY).astype(np.int8),
            controller=person,
            watcher=person,
            uncertainty=np.full(count, np.nan, np.float32),
            threshold=np.full(count, np.nan, np.float32),
            policy_version=np.full(count, NO_POLICY, np.int32),
            reward=reward,
            cost=np.zeros(count),
            ending=(ending * block.last).astype(np.int8),
            success=np.where(block.last, flags.get("success", UNREPORTED), UNREPORTED).astype("i1"),
        )

    def _blocks(self, names: Sequence[str]) -> Iterator[Block]:
        names = list(dict.fromkeys(names))
        width = sum(self._source.columns[name].size for name in names)
        rows = max(_BLOCK_BYTES // (4 * width + _BOOKKEEPING_BYTES), 1)
        return gathered(self._source.read(names, rows), rows // 2)

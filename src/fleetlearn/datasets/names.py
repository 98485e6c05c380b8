"""Finding columns by name, whatever their letter case and punctuation."""

import fnmatch
import re
from collections.abc import Collection, Iterable
from functools import cache

OBSERVATION = ("observation", "observations", "obs", "state", "states", "observation_state")
ACTION = ("action", "actions", "act", "acts")
EPISODE = tuple(
    f"{noun}{ending}"
    for noun in ("episode", "ep", "trajectory", "traj", "demo", "rollout", "trial")
    for ending in ("_index", "_id", "_idx", "", "s", "_ids", "_number", "_num", "_no", "_nr")
)
ENDS = ("episode_ends",)
LENGTHS = ("episode_lengths", "ep_lengths", "traj_lengths", "lengths")
START = ("episode_starts", "episode_start", "is_first")
STEP = (
    *("frame_index", "frame_idx", "frame_id", "step", "step_index", "step_idx", "step_id"),
    *("timestep", "time_step", "frame"),
)
TIME = ("timestamp", "time", "t")
INTERVENTION = (
    *("intervention", "interventions", "is_intervention", "intervened", "is_human", "human"),
    *("takeover", "action_modes", "human_intervention", "intervene", "intervening"),
)
FLAGS = {
    "autonomous": ("policy_acting",),
    "terminated": ("terminated", "terminations", "terminal", "terminals", "is_terminal"),
    "truncated": ("truncated", "truncations", "next_truncated", "timeout", "timeouts"),
    "done": ("done", "dones", "next_done", "is_last"),
    "success": ("success", "is_success", "next_success"),
}
ENDINGS = ("terminated", "truncated", "done")
REWARD = ("reward", "rewards", "rews", "rew", "next_reward")

_NO_PART = re.compile(r"(^|_)(next|prev|previous|timestamps?|modes)(_|$)")
_NUMBERED = re.compile(r"(.*?)_?(\d+)")


@cache
def plain(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", words.casefold()).strip("_")


def find_one(columns: Iterable[str], usual: Iterable[str]) -> str | None:
    spellings = {plain(name): name for name in columns}
    return next((spellings[name] for name in usual if name in spellings), None)


def find_signal(columns: Collection[str], usual: Collection[str]) -> str | None:
    """A flag may also have been logged among a step's infos."""
    places = ("", "info_", "infos_", "complementary_info_")
    return find_one(columns, (place + name for place in places for name in usual))


def find_vector(columns: Collection[str], usual: Iterable[str]) -> list[str]:
    """Return the column of the first of these names, or its parts such as `obs_0` or `obs/arm`."""
    for name in usual:
        if whole := find_one(columns, [name]):
            return [whole]
        parts = [c for c in columns if re.match(rf"{name}(_|\d)", plain(c)) and is_current(c)]
        if parts:
            return in_order(parts)
    return []


def find_named(columns: Collection[str], pattern: str) -> list[str]:
    if pattern in columns:
        return [pattern]
    if "*" in pattern or "?" in pattern:
        return in_order([c for c in columns if fnmatch.fnmatch(c.casefold(), pattern.casefold())])
    return find_vector(columns, [plain(pattern)])


def is_current(name: str) -> bool:
    """Whether it is of its own frame, unlike `next_obs` or the previous action."""
    return not _NO_PART.search(plain(name))


def in_order(names: Collection[str]) -> list[str]:
    """Keep the order of the file, but for numbers: `obs_2` comes before `obs_10`."""
    stems = list(dict.fromkeys(stem_and_number(name)[0] for name in names))
    return sorted(names, key=lambda n: (stems.index(stem_and_number(n)[0]), stem_and_number(n)[1]))


def natural(name: str) -> str:
    """A key by which `episode_2.csv` sorts before `episode_10.csv`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def stem_and_number(name: str) -> tuple[str, int]:
    match = _NUMBERED.fullmatch(plain(name))
    return (match[1], int(match[2])) if match else (plain(name), -1)


def short(name: str) -> str:
    """Drop what only says which role a column has: `observation.images.top` is `top`."""
    roles = "|".join((*OBSERVATION, *ACTION, "images"))
    return re.sub(rf"^(({roles})_)+", "", plain(name))

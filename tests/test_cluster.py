"""All that needs a cluster is one test, since each of pytest's workers would start its own."""

import json
import os
import signal
import socket
import sys
import time
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
import tiny_runs
from local_cluster import pull_the_plug, two_nodes

import fleetlearn as fl
from fleetlearn.bench import suites
from fleetlearn.bench.cases import Dice, Learning, Training, Yardstick
from fleetlearn.data.installation import installation
from fleetlearn.fleet.gates import AtRandom
from fleetlearn.robots.cluster import joining, own_code
from fleetlearn.robots.distant import Distant, plain_or_kept
from fleetlearn.robots.gym_robots import GymRobots
from fleetlearn.robots.workers import WorkerRobots
from fleetlearn.tasks.registry import BUILT_IN

# Workers cannot import a test module by the name that pytest gives it.
cloudpickle.register_pickle_by_value(sys.modules[__name__])

OWN_TASK = """
import os, shutil, signal
import gymnasium as gym, numpy as np
import fleetlearn as fl

class Drift(gym.Env):
    observation_space = action_space = gym.spaces.Box(-9.0, 9.0, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.left = self.np_random.normal(size=1), self.np_random.integers(8, 20)
        return self.place, {}

    def step(self, action):
        self.place, self.left = self.place + action + self.np_random.normal(size=1), self.left - 1
        return self.place, -round(abs(self.place[0])), False, self.left == 0, {}

    def whereabouts(self):
        return os.getpid(), os.getppid(), __file__

class Insider:
    '''Reads the true state. On a cluster it kills a worker, and later copies the run as it is.'''

    def __init__(self):
        self.seen, self.killed, self.copied = set(), False, False

    def advise(self, scene):
        pid, *_ = whereabouts = scene.env.unwrapped.whereabouts()
        if pid != os.getpid() and scene.robot:  # The first robot also demonstrates.
            self.seen.add(whereabouts)
            if scene.tick > 25 and scene.step > 3 and not self.killed:
                self.killed = os.kill(pid, signal.SIGKILL) is None
            if scene.tick > 45 and not self.copied:
                self.copied = shutil.copytree("spread", "unfinished")
        return -0.5 * scene.env.unwrapped.place

task, insider = fl.Task(name="drift", make_env=Drift, replayable=True), Insider()
"""
NAMED = {"task": "drifting:task", "supervisors": "drifting:insider", "method": tiny_runs.IIFL}
SIZES = {"robots": 7, "humans": 2, "steps": 70, "eval_episodes": 7, "curve_episodes": 0}


@pytest.mark.filterwarnings("ignore:os.fork")  # Ray forks to start a node, and at once execs.
def test_a_cluster_gives_the_results_of_one_process(
    in_own_folder, without_report, monkeypatch, caplog
):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    (in_own_folder / "drifting.py").write_text(OWN_TASK)
    fl.run(**NAMED, **SIZES, out="alone", quiet=True)
    assert fl.benchmark
    assert "ray" not in sys.modules

    with two_nodes() as cluster:
        check_a_run(cluster.address, in_own_folder, caplog)
        with joining(cluster.address):
            check_a_suite(in_own_folder, monkeypatch)
            check_other_versions_are_refused(in_own_folder, monkeypatch)
            check_a_process_for_each_robot()
            check_a_batched_simulator_outlives_a_node(cluster, caplog)


def check_a_run(address, folder, caplog):
    fl.run(**NAMED, **SIZES, out="spread", cluster=address, quiet=True)
    fl.run(**NAMED, out="unfinished", resume=True, quiet=True)

    tiny_runs.assert_same_run(folder / "spread", folder / "alone")
    tiny_runs.assert_same_run(folder / "unfinished", folder / "alone")
    assert caplog.text.count("A new one replays") == 1
    pids, nodes, files = map(set, zip(*sys.modules["drifting"].insider.seen, strict=True))
    # Two workers share the seven robots, and one was replaced. Their parents are the nodes.
    assert (len(pids), len(nodes)) == (3, 2)
    assert not any(Path(file).is_relative_to(folder) for file in files)


@dataclass(frozen=True)
class Fatal(Dice):
    """Kills the first worker that it finds itself in, once some other result is saved."""

    driver: int
    results: Path

    def advise(self, scene):
        saved = self.results.with_name("before-the-kill.json")
        if os.getpid() != self.driver and not saved.exists():
            while not self.results.exists():
                time.sleep(0.05)
            self.results.copy(saved)
            os.kill(os.getpid(), signal.SIGKILL)
        return super().advise(scene)


def check_a_suite(folder, monkeypatch):
    task, people = "tiny_runs:Dials", [tiny_runs.turn_dials]
    model = tiny_runs.shrink(fl.METHODS["ensemble-dagger"])
    matched = replace(model, name="matched", gate=AtRandom(), effort_of=model)
    options = {"supervisors": people, "steps": 30, "demonstrations": 2, "eval_episodes": 4}
    cases = [
        Yardstick(task, "random", [Fatal(os.getpid(), folder / "on/results.json")]),
        Yardstick(task, "supervisor", people),
        *(Learning(task, method, options) for method in (matched, model)),
        Training(task, tiny_runs.BC),
    ]
    monkeypatch.setitem(suites.SUITES, "maze", replace(suites.MAZE, cases=cases))
    seen = np.random.default_rng(0).uniform(0, 1000, (200, 2))
    np.savez("a.npz", obs=seen, action=tiny_runs.turn_dials(seen), episode=np.arange(200) // 50)
    shared = {"seeds": 1, "data": "a.npz", "quiet": True}

    with monkeypatch.context() as elsewhere:
        elsewhere.setattr("fleetlearn.bench.benchmark._Bench._record", only_recall)
        spread = fl.benchmark("maze", **shared, out="on", cluster="auto")
    monkeypatch.setattr("fleetlearn.bench.benchmark.write_report", lambda *_, **__: None)
    alone = fl.benchmark("maze", **shared, out="off")

    assert [r | {"wall_seconds": 0} for r in spread] == [r | {"wall_seconds": 0} for r in alone]
    before, after = (
        json.loads((folder / "on" / f"{name}.json").read_text())
        for name in ("before-the-kill", "results")
    )
    assert 0 < len(before) < len(after) == 5
    assert after[: len(before)] == before
    configs = list(Path("off").rglob("config.json"))
    assert len(configs) == 3
    for config in configs:
        brought = Path("on", *config.parts[1:])
        assert brought.read_text() == config.read_text()
        assert tiny_runs.contents(brought.with_name("policies")) == tiny_runs.contents(
            config.with_name("policies")
        )
    assert "matched" in (folder / f"on/{task}.html").read_text()


def only_recall(bench, job, label):
    return bench.results.find(job.stamp) or pytest.fail(f"{job} was left to the driver.")


def check_other_versions_are_refused(folder, monkeypatch):
    other = {**installation(), "numpy": "1.0", "fleetlearn source": "edited", "only-here": "1"}
    message = rf"other code.*source \w+, not edited; numpy {np.__version__}, not 1.0\. Install"
    for module in ("bench.cluster", "robots.actors"):
        monkeypatch.setattr(f"fleetlearn.{module}.installation", lambda: other)

    with pytest.raises(fl.FleetlearnError, match=message):
        fl.benchmark("maze", methods=["supervisor"], seeds=1, out="refused", cluster="auto")
    with pytest.raises(fl.FleetlearnError, match=message):
        fl.run(task="maze", robots=1, humans=1, out="refused/run", cluster="auto")

    assert not tiny_runs.contents(folder / "refused")
    for module in ("bench.cluster", "robots.actors"):
        monkeypatch.setattr(f"fleetlearn.{module}.installation", installation)


class Engine(gym.Wrapper):
    def __init__(self):
        super().__init__(gym.make("Pendulum-v1"))
        self.unwrapped.true_state = os.getpid

    def step(self, action):
        return super().step(action if action else 1 / 0)


def check_a_process_for_each_robot():
    from fleetlearn.robots.actors import ClusterRobots

    local = GymRobots(Engine, 3)
    with closing(ClusterRobots(WorkerRobots, Engine, 3)) as spread:
        assert_same_episodes(spread, local, 3)
        assert len({spread.show(robot)[1] for robot in range(3)}) == 3
        with pytest.raises(fl.FleetlearnError, match="robot 2 raised ZeroDivisionError"):
            spread.step([2], np.zeros((1, 1)))


def check_a_batched_simulator_outlives_a_node(cluster, caplog):
    from fleetlearn.robots.actors import ClusterRobots

    task, count = BUILT_IN["ant"], 101
    with (
        closing(task.open_robots(count)) as local,
        closing(ClusterRobots(task.batch, task.make_env, count)) as spread,
    ):
        assert_same_episodes(spread, local, count)
        caplog.clear()
        pull_the_plug(cluster)
        assert_same_steps(spread, local, count)

        assert caplog.text.count("A new one replays") == 1
        for robot in (0, 100):
            states = [robots.show(robot)[1].qpos[robot] for robots in (spread, local)]
            np.testing.assert_array_equal(*states)


def assert_same_episodes(one, other, count):
    """Leaves the even robots younger than the odd ones."""
    for robots in (range(count), range(0, count, 2)):
        seeds = [len(robots) + robot for robot in robots]
        np.testing.assert_array_equal(one.reset(robots, seeds), other.reset(robots, seeds))
        assert_same_steps(one, other, count)


def assert_same_steps(one, other, count):
    rng = np.random.default_rng(0)
    for _ in range(3):
        robots = rng.permutation(count)[1:].tolist()
        actions = rng.uniform(-1, 1, (count - 1, one.spaces.action_size)).astype(np.float32)
        np.testing.assert_equal(*(asdict(batch.step(robots, actions)) for batch in (one, other)))


def test_a_distant_object_reads_like_the_real_one():
    def read(way):
        found = real
        for turn in way:
            found = turn(found)
        return plain_or_kept(found)

    parts = [SimpleNamespace(size=1), SimpleNamespace(size=2)]
    real = SimpleNamespace(parts=parts, named={"a": parts[1]}, pose={"x": (1j, np.ones(2))})
    real.scaled = lambda part, *, by: parts[part].size * by
    distant = Distant(read)

    assert [part.size for part in distant.parts] == [1, 2]
    assert ("a" in distant.named, distant.named["a"].size, len(distant.parts)) == (True, 2, 2)
    assert [(name, part.size) for name, part in distant.named.items()] == [("a", 2)]
    assert distant.scaled(1, by=3) == 6
    assert distant.pose is real.pose
    assert distant
    assert not hasattr(distant, "absent")


def test_the_current_folder_is_sent_only_if_code_came_from_it(in_own_folder):
    (in_own_folder / "mine.py").touch()
    assert own_code(Path("runs/a")) is None

    fl.naming.import_named("mine:__name__")
    sent = own_code(Path("runs/a"))
    assert sent == {"working_dir": str(in_own_folder), "excludes": [".?*", "/runs/a"]}


@pytest.mark.parametrize("address", ["local", "", "ray://127.0.0.1:1", "127.0.0.1:99999"])
def test_what_is_no_address_starts_no_cluster(cli, address):
    assert "must be auto, or" in cli("run", task="maze", out="a", cluster=address).error


def test_bad_input_is_named(cli, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert "No cluster answers" in cli("run", task="maze", out="a", cluster=address).error
    for suite in ("speed", "live"):
        assert "cannot be spread" in cli("bench", suite, out="a", cluster="auto").error
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "'fleetlearn[ray]'" in cli("run", task="maze", out="a", cluster="auto").error
    assert not Path("a").exists()

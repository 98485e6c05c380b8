"""Starting a server, and starting it again."""

import json
from dataclasses import replace

import numpy as np
import pytest
from live_fleet import logged, until

import fleetlearn as fl
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.seeding import Stream, episode_seed
from fleetlearn.tasks.registry import resolve_task


def test_a_start_that_is_interrupted_leaves_a_folder_that_can_be_used(rig):
    task = resolve_task("two-routes")

    def until_ctrl_c(observation):
        if any(RunFolder(rig.out).demonstrations):
            raise KeyboardInterrupt
        return [0.0, 1.0]

    options = {"robots": 1, "frozen": True}
    with pytest.raises(KeyboardInterrupt):
        rig.serve(task=replace(task, supervisors=[until_ctrl_c]), demonstrations=10**5, **options)

    assert not list(rig.out.glob("[!.]*"))
    rig.serve(task=task, demonstrations=1, **options)
    rig.close()
    episodes = [steps.ends_episode.sum() for steps in RunFolder(rig.out).demonstrations]
    assert sum(episodes) == len(task.supervisors)


def test_resuming_recalls_the_options_unless_they_are_given_again(rig, tmp_path):
    controls = tmp_path / "controls.json"
    controls.write_text(json.dumps({"axes": [{"entry": 0, "more": ["KeyJ"]}]}))
    options = {"robots": 2, "hz": 7.0, "steps": 900, "frozen": True, "controls": controls}
    options |= {"stall_seconds": 0, "disk_budget": 3.0, "memory_budget": 0.25}
    url = rig.serve(task="two-routes", method="bc", history=2, chunk=3, **options).url
    rig.close()
    before = RunFolder(rig.out).read_config()

    server = rig.enter_context(fl.Server(out=rig.out, resume=True, disk_budget=5.0))

    operator = rig.operator()
    until(lambda: len(operator.fleet["robots"]) == 2)
    assert (server.url, operator.fleet["learner"]) == (url, "off")
    before["live"]["options"]["disk_budget"] = 5.0
    assert RunFolder(rig.out).read_config() == before


def test_hosted_robots_meet_the_episodes_of_a_lockstep_run_even_after_a_restart(rig):
    def fail_and_reset():
        rig.serve(task="two-routes", robots=2, hz=40, frozen=True, seed=5, resume=True)
        operator = rig.operator()
        until(lambda: len(operator.fleet["robots"]) == 2)
        operator.take(1)
        operator.mark(1, success=False)
        until(lambda: any(r["failed"] for r in operator.fleet["robots"]))
        operator.reset_done(1)
        until(lambda: not any(r["failed"] for r in operator.fleet["robots"]))
        rig.close()

    fail_and_reset()
    fail_and_reset()

    starts = (log := logged(rig.out))[log.step == 0]
    simulator = resolve_task("two-routes").open_robots(1)
    assert starts.episode[starts.robot == 1].tolist() == [0, 1, 2, 3]
    for robot, episode, seen in zip(starts.robot, starts.episode, starts.observation, strict=True):
        expected = simulator.reset([0], [episode_seed(5, Stream.FLEET, robot, episode)])
        np.testing.assert_array_equal(seen, expected[0])

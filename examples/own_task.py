"""Your own task: a boat docks past a buoy, and two supervisors pass it on different sides.

Run this file, or from its folder:

    fleetlearn run --task own_task:Harbour --supervisors own_task:north own_task:south \\
        --steps 500 --out runs/harbour
"""

import gymnasium as gym
import numpy as np

import fleetlearn as fl

DOCK = np.array([8.0, 0.0])
BUOY_RADIUS = 1.5
TOP_SPEED = 0.5


class Harbour(gym.Env):
    """The boat sees its position in metres and sets its velocity. The buoy is at the origin."""

    observation_space = gym.spaces.Box(-10.0, 10.0, (2,))
    action_space = gym.spaces.Box(-TOP_SPEED, TOP_SPEED, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.age = self.np_random.uniform([-9, -1], [-7, 1]), 0
        return self.position.astype(np.float32), {}

    def step(self, action):
        drift = self.np_random.normal(0, 0.05, 2)
        self.position, self.age = np.clip(self.position + action + drift, -10, 10), self.age + 1
        docked = bool(np.linalg.norm(self.position - DOCK) < 0.7)
        crashed = bool(np.linalg.norm(self.position) < BUOY_RADIUS)
        # Terminating without success is a failure, after which the boat waits for a hard reset.
        info = {"is_success": docked, "cost": float(crashed)}
        observation = self.position.astype(np.float32)
        return observation, float(docked), docked or crashed, self.age >= 60, info


def north(position):
    return _steer(position, side=1)


def south(position):
    return _steer(position, side=-1)


def _steer(position, side):
    """Head for a point beside the buoy, and from there for the dock."""
    way = (np.array([0.5, 3.0 * side]) if position[0] < 0 else DOCK) - position
    return TOP_SPEED * way / max(np.linalg.norm(way), TOP_SPEED)


def main(out="runs/harbour", steps=500):
    result = fl.run(task=Harbour, supervisors=[north, south], steps=steps, out=out)
    print(f"Success alone: {result.summary['autonomous']['success_rate']:.0%}")

    policy, boat = fl.load_policy(out), Harbour()
    policy.reset()
    observation, info = boat.reset(seed=0)
    terminated = truncated = False
    while not (terminated or truncated):
        observation, _, terminated, truncated, info = boat.step(policy.act(observation))
    print("Docked." if info["is_success"] else "Did not dock.")


if __name__ == "__main__":
    main()

"""A robot of your own in a live fleet. Here it is a cart on a rail, with a mark to reach.

fleetlearn serve --out runs/carts
FLEETLEARN_TOKEN=$(fleetlearn token runs/carts --robot cart) python live_robot.py
"""

import numpy as np
from gymnasium.spaces import Box

import fleetlearn as fl


class Cart:
    observation_space = Box(-2.0, 2.0, (1,))
    action_space = Box(-1.0, 1.0, (1,))

    def __init__(self):
        self.from_mark, self.speed = 1.0, 0.0

    def sense(self):
        self.from_mark = np.clip(self.from_mark + 0.05 * self.speed, -2, 2)
        return [self.from_mark]

    def move(self, action):
        self.speed = np.clip(action[0], -0.8, 0.8)
        return [self.speed]

    def stop(self):
        self.speed = 0.0


def work(url="http://127.0.0.1:8420", episodes=1000):
    cart = Cart()
    spaces = {"observation_space": cart.observation_space, "action_space": cart.action_space}
    with fl.Robot(url, **spaces, stop=cart.stop, hz=20, action_names=["speed"]) as robot:
        for _ in robot.steps():
            command = robot.ask(cart.sense())
            arrived = abs(cart.from_mark) < 0.1
            if command.action is not None:
                robot.report(
                    applied_action=cart.move(command.action),
                    reward=arrived,
                    ending="terminated" if arrived else None,
                    success=arrived,
                )
            if command.reset or (arrived and command.action is not None):
                cart.from_mark, episodes = np.random.default_rng().uniform(-2, 2), episodes - 1
            if not episodes:
                return


if __name__ == "__main__":
    work()

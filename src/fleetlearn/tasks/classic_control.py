"""Scripted supervisors for four of Gymnasium's own tasks, which stand for a user's task."""

import math

import numpy as np


def swing_up_pendulum(observation: np.ndarray) -> np.ndarray:
    """Pump energy until the pendulum would just reach the top, and catch it there."""
    cos, sin, speed = observation
    if cos > 0.85:
        torque = -10 * math.atan2(sin, cos) - 2 * speed
    else:
        missing_energy = 15 * (1 - cos) - speed**2 / 2
        torque = math.copysign(1, speed) * missing_energy
    return np.clip([torque], -2, 2)


def rock_mountain_car(observation: np.ndarray) -> np.ndarray:
    """Push the way that the car is already going."""
    return np.array([1.0 if observation[1] > 0 else -1.0])


def swing_acrobot(observation: np.ndarray) -> int:
    """Bend the elbow against the swing of the upper arm."""
    return 0 if observation[4] > 0 else 2


def balance_cart_pole(observation: np.ndarray) -> int:
    """Push under the pole, and lean it back towards the middle of the track."""
    return int(observation @ [0.1, 0.5, 10.0, 2.0] > 0)


SUPERVISORS = {
    "Pendulum-v1": swing_up_pendulum,
    "MountainCarContinuous-v0": rock_mountain_car,
    "Acrobot-v1": swing_acrobot,
    "CartPole-v1": balance_cart_pole,
}

"""Driving in CARLA's Town01. Only the folder `bridge` touches the `carla` client."""

"""The CARLA client's own process, since its wheel needs an older Python than fleetlearn does.

This folder is Python 3.10, and imports nothing but `carla` and the standard library. All that it
sends is JSON, in metres and radians of a right-handed frame.
"""

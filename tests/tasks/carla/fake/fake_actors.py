"""Kinematic actors, in CARLA's left-handed frame: there a positive turn is to the right."""

import cmath
import math
from types import SimpleNamespace

import carla


def like(*real):
    """Refuse a fake that offers anything that the wheel's own classes do not."""

    def check(fake):
        offered = [name for name in vars(fake) if not name.startswith(("_", "fake_"))]
        invented = [name for name in offered if not any(hasattr(one, name) for one in real)]
        assert not invented, f"{fake.__name__} invents {invented}"
        return fake

    return check


def flat(location):
    return complex(location.x, location.y)


@like(carla.Actor)
class Actor:
    fake_size = 0j
    fake_busy = False
    """Whether it still listens, or is still being driven."""

    def __init__(self, world, number, type_id, attributes, transform, parent=None):
        self.id, self.type_id, self.attributes, self.parent = number, type_id, attributes, parent
        self.fake_world, self.fake_born, self.fake_speed = world, world.fake_frame, 0.0
        self._put(transform)

    @property
    def is_alive(self):
        return self.id in self.fake_world.fake_actors

    @property
    def bounding_box(self):
        extent = carla.Vector3D(self.fake_size.real / 2, self.fake_size.imag / 2, 0.7)
        return carla.BoundingBox(carla.Location(z=0.7), extent)

    def get_location(self):
        self.fake_world.fake_expect(self.fake_born < self.fake_world.fake_frame, "placed unticked")
        return carla.Location(self.fake_place.real, self.fake_place.imag)

    def get_transform(self):
        yaw = math.degrees(cmath.phase(self.fake_forward))
        return carla.Transform(self.get_location(), carla.Rotation(yaw=yaw))

    def get_velocity(self):
        velocity = self.fake_speed * self.fake_forward
        return carla.Vector3D(velocity.real, velocity.imag, 0)

    def fake_advance(self, seconds):
        pass

    def fake_touches(self, other):
        """Each is a row of three discs."""
        reach = (self.fake_size.imag + other.fake_size.imag) / 2
        near = other is not self and other.fake_size and abs(self.fake_place - other.fake_place) < 6
        return near and any(abs(a - b) < reach for a in self._discs() for b in other._discs())

    def _discs(self):
        stride = self.fake_forward * (self.fake_size.real - self.fake_size.imag) / 2
        return self.fake_place - stride, self.fake_place, self.fake_place + stride

    def _put(self, transform):
        self.fake_place = flat(transform.location)
        self.fake_forward = flat(transform.get_forward_vector())


@like(carla.Vehicle)
class Vehicle(Actor):
    fake_size = 4.8 + 2.1j
    fake_control = carla.VehicleControl()

    def set_autopilot(self, enabled, port):
        self.fake_world.fake_expect(
            port == self.fake_world.fake_manager.get_port(), "wrong manager"
        )
        self.fake_busy = enabled
        self._lane = self.fake_world.get_map().get_waypoint(
            carla.Location(self.fake_place.real, self.fake_place.imag)
        )

    def fake_advance(self, seconds):
        if self.fake_busy:
            self._follow_lane(seconds)
            return
        control = self.fake_control
        push = 5 * control.throttle - 8 * control.brake - 0.25 * self.fake_speed
        self.fake_speed = max(self.fake_speed + push * seconds, 0.0)
        # A bicycle, whose place is midway between its axles.
        slip = math.atan(math.tan(control.steer * math.radians(70)) / 2)
        self.fake_place += self.fake_forward * cmath.rect(self.fake_speed * seconds, slip)
        self.fake_forward *= cmath.rect(1, self.fake_speed * seconds * math.sin(slip) / 1.45)

    def _follow_lane(self, seconds):
        """It waits for a car that has a driver, and goes through all others, so as never to jam."""
        nose = self.fake_place + 5 * self.fake_forward
        driven = [car for car in self.fake_world.fake_driven() if abs(car.fake_place - nose) < 3.7]
        self.fake_speed = 0.0 if driven else 5.0
        if self.fake_speed:
            ways = self._lane.next(self.fake_speed * seconds)
            self._lane = self.fake_world.fake_manager.fake_rng.choice(ways)
            self._put(self._lane.transform)


@like(carla.Walker)
class Walker(Actor):
    fake_size = 0.4 + 0.4j


@like(carla.WalkerAIController)
class Controller(Actor):
    """Walks up and down the pavement."""

    def start(self):
        self.parent.get_location()
        self.fake_busy = True

    def stop(self):
        self.fake_busy = False

    def go_to_location(self, destination):
        self.fake_world.fake_expect(self.fake_busy, "sent before it was started")

    def set_max_speed(self, speed):
        self.parent.fake_speed = speed

    def fake_advance(self, seconds):
        if (self.fake_world.fake_frame - self.fake_born) % 5 == 0:
            self.parent.fake_forward *= -1
        self.parent.fake_place += self.parent.fake_forward * self.parent.fake_speed * seconds


@like(carla.Sensor)
class Sensor(Actor):
    def listen(self, callback):
        self._callback, self.fake_busy = callback, True

    def stop(self):
        self.fake_busy = False

    def _send(self, **data):
        reading = SimpleNamespace(frame=self.fake_world.fake_frame, **data)
        self.fake_world.fake_post(self._callback, reading)


class CollisionSensor(Sensor):
    def fake_advance(self, seconds):
        # In CARLA, starting a walker's controller turns its collisions off.
        solid = [one for one in self.fake_world.fake_actors.values() if type(one) is not Walker]
        if any(map(self.parent.fake_touches, solid)):
            self._send()


class Camera(Sensor):
    """Misses its first frames. It sees blue 200, green 100, and the frame's number as red."""

    def fake_advance(self, seconds):
        world = self.fake_world
        if world.fake_frame > self.fake_born + 2 and not world.get_settings().no_rendering_mode:
            width, height = (int(self.attributes[f"image_size_{side}"]) for side in "xy")
            pixels = bytes([200, 100, world.fake_frame % 256, 255]) * (width * height)
            self._send(width=width, height=height, raw_data=memoryview(pixels))


KINDS = {
    "vehicle.tesla.model3": Vehicle,
    "vehicle.audi.a2": Vehicle,
    "walker.pedestrian.0001": Walker,
    "controller.ai.walker": Controller,
    "sensor.other.collision": CollisionSensor,
    "sensor.camera.rgb": Camera,
}

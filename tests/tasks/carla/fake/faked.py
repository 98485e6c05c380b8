"""`python -m faked -m MODULE` runs a module with the real `carla`, but for what needs a server."""

import runpy
import sys

import carla
from fake_server import Client

carla.Client = Client
runpy.run_module(sys.argv[2], run_name="__main__")

"""Networks, samplers and uncertainty. Everything that loads JAX passes through here first."""

from fleetlearn.policies.devices import set_up

set_up()

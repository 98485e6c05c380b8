"""Rebuilding one of our own kinds of policy from what a run folder says of it."""

from typing import Any

from fleetlearn.policies.contract import Policy
from fleetlearn.policies.diffusion import DiffusionPolicy
from fleetlearn.policies.energy import EnergyPolicy
from fleetlearn.policies.explicit import ExplicitPolicy
from fleetlearn.policies.hypotheses import HypothesesPolicy
from fleetlearn.policies.langevin import LangevinPolicy
from fleetlearn.policies.mixture import MixturePolicy
from fleetlearn.policies.stochastic import GaussianPolicy, SquashedPolicy
from fleetlearn.policies.transformer import TransformerPolicy

_KINDS = {
    kind.__name__: kind
    for kind in (
        *(DiffusionPolicy, EnergyPolicy, ExplicitPolicy, GaussianPolicy, HypothesesPolicy),
        *(LangevinPolicy, MixturePolicy, SquashedPolicy, TransformerPolicy),
    )
}


def rebuild_policy(description: Any) -> Policy | None:
    """Undo `naming.describe`. Return None for a user's own policy, which would need an import."""
    if not isinstance(description, dict):
        return None
    sizes = dict(description)
    module, _, kind = sizes.pop("part").partition(":")
    return _KINDS[kind](**sizes) if module.startswith("fleetlearn.") else None

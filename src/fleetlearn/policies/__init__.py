"""Networks, samplers and uncertainty. Everything that loads JAX passes through here first."""

import jax
import platformdirs

if jax.config.values["jax_compilation_cache_dir"] is None:
    _cache = platformdirs.user_cache_path("fleetlearn") / "compiled"
    jax.config.update("jax_compilation_cache_dir", str(_cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)

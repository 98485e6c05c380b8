"""The lockstep driver: running, resuming and evaluating experiments."""

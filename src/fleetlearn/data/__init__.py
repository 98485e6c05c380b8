"""The step log and the run folder."""

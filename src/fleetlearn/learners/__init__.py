"""Objectives, and the schedules that turn logged steps into numbered policies."""

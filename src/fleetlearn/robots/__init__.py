"""Batches of robots, and the spaces in which they observe and act."""

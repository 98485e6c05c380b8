"""A run as a LeRobot v3 data set."""

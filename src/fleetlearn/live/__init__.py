"""The live driver: a server for real robots and people, and its learner."""

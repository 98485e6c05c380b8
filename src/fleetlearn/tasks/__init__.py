"""What a fleet works on: built-in tasks, and the user's own."""

"""What `data inspect` looks for. Each check is shown all frames once, a block at a time."""

"""Update rules: objectives that learn from transitions, each with the critics that it needs."""

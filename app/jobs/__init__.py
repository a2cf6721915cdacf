"""Jobs: what they ask, how they change state, and how they are read."""

"""What a training forecast resolves before its run, and reports after it."""

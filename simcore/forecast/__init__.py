"""Resolves a scenario, runs it and builds the result. Private to simcore."""
